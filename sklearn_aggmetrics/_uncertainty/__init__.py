"""Intervals of scores and tests of differences, by one method that draws the counts anew."""
