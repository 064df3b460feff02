"""What the benchmarks share: mock agents, a scripted model, a launcher and clients."""
