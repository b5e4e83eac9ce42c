"""`train cron`: decide what may run and what is due, start it, and see every open gate to its readers."""
