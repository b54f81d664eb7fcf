"""One walk of an area each night for the whole team: who walks, what they publish, and how the others use it."""
