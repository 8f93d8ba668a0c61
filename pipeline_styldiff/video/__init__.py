"""Painting videos: streams of frames, and files."""

VIDEO_SUFFIXES = {
    *(".mp4", ".m4v", ".mov", ".3gp", ".mkv", ".webm", ".avi"),
    *(".mts", ".m2ts", ".ts", ".mpg", ".mpeg", ".vob", ".dv", ".flv", ".wmv", ".ogv"),
}
