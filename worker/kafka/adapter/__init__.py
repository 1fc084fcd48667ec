"""Every use of a private part of Faust or aiokafka. Both are pinned, and tests/worker covers each use."""
