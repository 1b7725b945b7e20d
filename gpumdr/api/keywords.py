"""The keywords of each public verb. `make keywords` writes this file from `gpumdr/options`."""

from collections.abc import Iterable, Mapping
from os import PathLike
from typing import Any, Literal, TypedDict

from numpy.typing import ArrayLike

StrPath = str | PathLike[str]


class ScanKeywords(TypedDict, total=False):
    adjust: Literal["codominant", "additive", "none"] | None
    """MB-MDR's correction for main effects. Default: codominant."""
    against: StrPath | Iterable[str] | None
    """Only pairs of one SNP from this list and one from --with."""
    aggregate: bool | None
    """Add up the significant models to a risk score."""
    alpha: float | None
    """Level of the verdict: family-wise, or under fdr the false discovery rate."""
    autosome_num: int | None
    """Autosomes of the species, 22 for humans."""
    autosomes: str | int | Iterable[str | int] | None
    """Scan these as autosomes too, as Z,W."""
    backend: Literal["auto", "cuda", "cpu", "numpy"] | None
    """What counts."""
    balance: Literal["over", "under"] | None
    """Resample to as many cases as controls."""
    bootstrap: int | None
    """Resamples for that error and ormdr's intervals."""
    case: str | int | None
    """The trait value that marks a case."""
    cell_alpha: float | None
    """Level of the cell tests. Default: 0.1."""
    chains: int | None
    """Gibbs chains. Default: 2."""
    chr: str | int | Iterable[str | int] | None
    """Chromosomes, as 1-4,X. Default: autosomes."""
    collapse: Literal["cluster", "best"] | None
    """Scan the genes of --genes, each as one factor."""
    combine: Literal["pc1", "gee"] | None
    """Scan one score of the traits in --pheno-name."""
    condition: StrPath | Iterable[str] | None
    """SNPs to use as covariates."""
    consistency_top: int | None
    """The K of top-K consistency. Default: 10."""
    contrast: Literal["rest", "high-low"] | None
    """What MB-MDR tests its H cells against."""
    correction: str | None
    """Correction for the search."""
    covar: StrPath | ArrayLike | None
    """Covariate file."""
    covar_cat: str | int | Iterable[str | int] | None
    """Covariates that are categories, even if numbers."""
    covar_linear: str | int | Iterable[str | int] | None
    """Covariates that are always fitted as lines."""
    covar_name: str | int | Iterable[str | int] | None
    """Covariate columns. Default: all."""
    devices: int | str | Iterable[int] | None
    """GPUs, as 0,1. Default: all."""
    env_name: str | int | Iterable[str | int] | None
    """Factors or exposures to combine with SNPs."""
    evaluations: int | None
    """Sets of SNPs that a search may score."""
    event_name: str | int | None
    """Column of the event, for a survival trait."""
    exclude: StrPath | Iterable[str] | None
    """Drop these SNPs, genes or ranges."""
    explicit_test: bool | None
    """Add Greene's explicit test of each reported model."""
    extract: StrPath | Iterable[str] | None
    """Keep only these SNPs, genes or ranges."""
    folds: int | None
    """Folds of cross-validation; 0 for none. Default: 10."""
    force: bool | None
    """Replace a finished result at the prefix."""
    gene_pairs: int | None
    """Most pairs of genes to test, with --genes. Default: 200."""
    gene_window: float | None
    """Widen each gene by so many kb on both sides."""
    genes: StrPath | None
    """Gene ranges (BED, GFF3, GTF), or SNP and gene names."""
    geno: float | None
    """Largest missing share of a SNP."""
    group_size: int | None
    """Group a cuckoo search by runs of so many SNPs."""
    hard_calls: bool | None
    """Use the calls of a .pgen or VCF, not its dosages."""
    hwe: float | None
    """Least Hardy-Weinberg p-value (in controls)."""
    id_name: str | int | None
    """Column of sample ids in tables. Default: the one that matches."""
    keep: StrPath | None
    """Keep only the listed samples."""
    keep_filtered: bool | None
    """Scan VCF sites that fail FILTER."""
    keep_unplaced: bool | None
    """Scan SNPs with a negative position, as unplaced."""
    kinship: StrPath | None
    """Relationships. Default: the likelier of the last two."""
    labels: Literal["ratio", "pairwise", "log-linear"] | None
    """How MDR labels the cells."""
    maf: float | None
    """Least minor allele frequency."""
    marker_rows: bool | None
    """The genotype table has a row for each marker."""
    measure: str | int | None
    """How MDR scores a model. Default: balanced-accuracy."""
    memory: int | None
    """In MiB. Default: what the job was given."""
    method: str | None
    """The statistic."""
    min_cell: int | None
    """Smallest cell that MB-MDR tests. Default: 10."""
    mind: float | None
    """Largest missing share of a sample."""
    missing_genotype: str | int | Iterable[str | int] | None
    """More codes of a missing call in a table."""
    missing_level: bool | None
    """Make a missing call a fourth genotype."""
    missing_phenotype: str | int | Iterable[str | int] | None
    """Codes of a missing trait or covariate, or 'none'. Default: -9."""
    modules: int | None
    """Most modules of several SNPs in a Gibbs chain. Default: any."""
    null_model: str | None
    """What is removed from the trait."""
    one: bool | None
    """The trait codes controls as 0 and cases as 1."""
    order: int | str | Iterable[int] | None
    """SNPs in a model: K or A-B."""
    out: StrPath | None
    """Prefix of the output files."""
    pairs: StrPath | None
    """Only these combinations, one a line; or a result's .tsv."""
    pcs: int | None
    """Principal components to add as covariates."""
    permutation_file: StrPath | None
    """Your own permutations, as .npy."""
    permutations: int | None
    """0 gives statistics alone. Default: 999."""
    pheno: StrPath | ArrayLike | None
    """Trait file. Default: the input's own trait."""
    prevalence: float | None
    """Add MDR's error in a population with this prevalence."""
    prune_r2: float | None
    """Thin nearby SNPs above this r²."""
    remove: StrPath | None
    """Drop the listed samples."""
    repeats: Literal["mean"] | None
    """Average a sample's several trait rows."""
    rule_gain: float | None
    """Share by which a rule must beat its parts. Default: 0.2."""
    sample: StrPath | None
    """The .sample file of a BGEN input. Default: beside it."""
    save_permutations: bool | None
    """Also write PREFIX.permutations.npy."""
    scale: Literal["logit", "risk"] | None
    """On which a binary trait's main effects add. Default: logit."""
    scheduler: str | int | None
    """Address of a Dask scheduler."""
    search: Literal["exhaustive", "ants", "cuckoo", "gibbs", "grow", "relief"] | None
    """How to find models."""
    seed: int | None
    """Fixes permutations, folds and searches."""
    shuffle: Literal["auto", "group", "random"] | None
    """How permutations are drawn. Both are exact; group is far quicker."""
    sib_pairs: bool | None
    """Match affected children with their unaffected siblings."""
    sibships: bool | None
    """Scan the children alone, and permute within sibships."""
    simplify: str | float | None
    """Prune the final model of a three-way split."""
    strata: str | int | None
    """Permute within this column's groups, or 'none'. Default: relatives."""
    subgroup_name: str | int | None
    """Column of the children's subgroups, for MDR-Phenomics."""
    sweeps: int | None
    """Most sweeps of a Gibbs chain. Default: 200."""
    test: Literal["training", "testing", "consistency"] | None
    """What the p-value is of."""
    threads: int | None
    """Default: the cores given to the job."""
    three_way_split: bool | None
    """Train, test and validate on a 2:2:1 split."""
    time_points: int | None
    """Most steps of --measure brier's curves. Default: 10."""
    top: int | None
    """Models reported for each order."""
    trait: Literal["binary", "continuous", "survival", "ordinal"] | None
    """Trait type. Default: inferred."""
    transform: Literal["auto", "none", "rank", "rank-normal"] | None
    """Applied after covariates are removed."""
    trios: bool | None
    """Match children with pseudo-controls of untransmitted alleles."""
    with_: StrPath | Iterable[str] | None
    """Only combinations that hold a listed SNP."""


class ReplicateKeywords(TypedDict, total=False):
    allow_overlap: bool | None
    """Keep samples that were in the scan, as for a new trial of the same lines."""
    alpha: float | None
    """Level of the verdict: family-wise, or under fdr the false discovery rate."""
    autosome_num: int | None
    """Autosomes of the species, 22 for humans."""
    autosomes: str | int | Iterable[str | int] | None
    """Scan these as autosomes too, as Z,W."""
    case: str | int | None
    """The trait value that marks a case."""
    chr: str | int | Iterable[str | int] | None
    """Chromosomes, as 1-4,X. Default: autosomes."""
    condition: StrPath | Iterable[str] | None
    """SNPs to use as covariates."""
    covar: StrPath | ArrayLike | None
    """Covariate file."""
    covar_cat: str | int | Iterable[str | int] | None
    """Covariates that are categories, even if numbers."""
    covar_linear: str | int | Iterable[str | int] | None
    """Covariates that are always fitted as lines."""
    covar_name: str | int | Iterable[str | int] | None
    """Covariate columns. Default: all."""
    env_name: str | int | Iterable[str | int] | None
    """Factors or exposures to combine with SNPs."""
    event_name: str | int | None
    """Column of the event, for a survival trait."""
    force: bool | None
    """Replace a finished result at the prefix."""
    geno: float | None
    """Largest missing share of a SNP."""
    hard_calls: bool | None
    """Use the calls of a .pgen or VCF, not its dosages."""
    hwe: float | None
    """Least Hardy-Weinberg p-value (in controls)."""
    id_name: str | int | None
    """Column of sample ids in tables. Default: the one that matches."""
    keep: StrPath | None
    """Keep only the listed samples."""
    keep_filtered: bool | None
    """Scan VCF sites that fail FILTER."""
    keep_unplaced: bool | None
    """Scan SNPs with a negative position, as unplaced."""
    kinship: StrPath | None
    """Relationships. Default: the likelier of the last two."""
    maf: float | None
    """Least minor allele frequency."""
    marker_rows: bool | None
    """The genotype table has a row for each marker."""
    missing_genotype: str | int | Iterable[str | int] | None
    """More codes of a missing call in a table."""
    missing_phenotype: str | int | Iterable[str | int] | None
    """Codes of a missing trait or covariate, or 'none'. Default: -9."""
    null_model: str | None
    """What is removed from the trait."""
    one: bool | None
    """The trait codes controls as 0 and cases as 1."""
    out: StrPath | None
    """Prefix of the output files."""
    pcs: int | None
    """Principal components to add as covariates."""
    pheno: StrPath | ArrayLike | None
    """Trait file. Default: the input's own trait."""
    pheno_name: str | int | Iterable[str | int] | None
    """Column of the trait (for survival, the time)."""
    remove: StrPath | None
    """Drop the listed samples."""
    repeats: Literal["mean"] | None
    """Average a sample's several trait rows."""
    sample: StrPath | None
    """The .sample file of a BGEN input. Default: beside it."""
    sib_pairs: bool | None
    """Match affected children with their unaffected siblings."""
    sibships: bool | None
    """Scan the children alone, and permute within sibships."""
    strata: str | int | None
    """Compare samples within this column's groups, or 'none'. Default: relatives."""
    top: int | None
    """Test the best N models of each order. Default: those that were significant or linked."""
    trait: Literal["binary", "continuous", "survival", "ordinal"] | None
    """Trait type. Default: inferred."""
    transform: Literal["auto", "none", "rank", "rank-normal"] | None
    """Applied after covariates are removed."""
    trios: bool | None
    """Match children with pseudo-controls of untransmitted alleles."""


class SimulateKeywords(TypedDict, total=False):
    affected: int | None
    """Fewest affected children. Default: 1."""
    case_fraction: float | None
    """Share of cases. Default: 0.5."""
    censoring: float | None
    """Share without an event. Default: 0.3."""
    children: int | str | Iterable[int] | None
    """In a family. Default: 1."""
    confounding: float | None
    """Share of the noise that lies between the populations. Default: 0.1."""
    error: float | None
    """Share of calls pushed toward allele 1."""
    families: int | None
    """Nuclear families, in place of --samples."""
    force: bool | None
    """Replace files at the prefix."""
    fst: float | None
    """Make two populations that differ by this F_ST."""
    gene_size: int | None
    """Rare variants in a gene. Models and frequencies then mean genes."""
    genotypes: StrPath | None
    """Plant the trait on these real genotypes."""
    heritability: float | Iterable[float] | None
    """Default: a table's own, or 0.05."""
    heterogeneity: bool | None
    """Each sample follows just one of the models."""
    ld: float | None
    """D' of neighbours in a block. Default: 0."""
    ld_block: int | None
    """SNPs in a block. Default: 20."""
    linkage_only: bool | None
    """Hide the planted SNPs, and link all others to them."""
    maf: float | str | tuple[float, float] | None
    """Uniform minor allele frequencies of the other SNPs. Default: 0.05-0.5."""
    missing: float | None
    """Share of calls that are missing."""
    model: StrPath | Iterable[StrPath] | None
    """Names such as xor, pure or velez_01, or table files. Default: none."""
    model_maf: float | Iterable[float] | None
    """Allele frequency of a model's SNPs. Default: a named model's own, or 0.3."""
    order: int | Iterable[int] | None
    """SNPs in a solved model. Default: 2."""
    phenocopy: float | None
    """Share of cases that no model explains."""
    polygenic: float | None
    """Share of the noise that is inherited."""
    positions: int | Iterable[int] | None
    """Each planted SNP's place in the file: 1 is the first and -1 the last. Default: at random."""
    prevalence: float | Iterable[float] | None
    """Default: a table's own, or 0.1."""
    samples: int | None
    """Default: 2000."""
    seed: int | None
    """With the options, it fixes the study."""
    snps: int | None
    """Planted ones included. Default: 1000."""
    trait: Literal["binary", "continuous", "survival"] | None
    """Trait type."""
    trait_correlation: float | None
    """Of the traits' noise."""
    traits: int | None
    """Continuous traits that share the models."""
    untyped_parents: float | None
    """Share of families without their parents."""


class PowerKeywords(TypedDict, total=False):
    force: bool | None
    """Replace files at the prefix."""
    methods: Mapping[str, Any] | None
    """Each method's own options of `scan`."""
    noise: Mapping[str, Any] | None
    """Kinds of noise to add, one at a time."""
    out: StrPath | None
    """Prefix of the tables and plots."""
    replicates: int | None
    """Studies for each scenario."""
    scan: Mapping[str, Any] | None
    """Options of `scan` that all methods share."""
    scenarios: Mapping[str, Any] | None
    """Each scenario's own options of `simulate`."""
    seed: int | None
    """Fixes every study and scan."""
    simulate: Mapping[str, Any] | None
    """Options of `simulate` that all scenarios share."""
    vary: Mapping[str, Any] | None
    """Options of `simulate` to try in every combination."""
