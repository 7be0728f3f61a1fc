"""`./run chaos`: a service under load and under a seeded schedule of faults, judged by the checker."""
