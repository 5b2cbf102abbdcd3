"""What every process needs: settings, logs, signals, threads and health endpoints."""
