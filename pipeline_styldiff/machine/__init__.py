"""The device, its precision and compiler, and the signals that stop a command."""
