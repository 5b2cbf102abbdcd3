"""What the commands of both packages are made with: settings as flags, and printing for people."""
