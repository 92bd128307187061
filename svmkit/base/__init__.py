"""What every layer uses: errors, arrays, threads, memory and the training sample."""
