"""A gate for CI: is the score high enough, and has it held up against a baseline?"""
