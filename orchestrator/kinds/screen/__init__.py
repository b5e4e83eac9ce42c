"""The screen on the controller: the job, and its choice of BFCL's samples."""
