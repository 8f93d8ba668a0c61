"""Styles and their bases, in folders and on the Hub."""
