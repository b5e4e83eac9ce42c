"""BFCL on the controller: the job, the pinned data, the bundle that goes to a box, and rescoring."""
