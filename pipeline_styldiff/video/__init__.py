"""Painting videos: streams of frames, and files."""
