"""What both pipelines do around their painters."""
