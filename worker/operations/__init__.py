"""What operators do beside the workers: send, verify, follow, and look at status and dead letters."""
