"""How a pod shows its condition: probes, metrics and logs."""
