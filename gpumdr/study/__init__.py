"""The markers, samples and measured trait to analyse, after the filters. Nothing is fitted. Start at `load.py`."""
