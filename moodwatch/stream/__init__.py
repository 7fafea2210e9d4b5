"""The batch function and its two runners, Faust and embedded."""
