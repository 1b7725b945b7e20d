"""Run a job: tiles, the scheduler, pools of workers, collectors and checkpoints. Start at `scheduler.py`."""
