"""What `join` and `provision update` do in a member's account. It needs only Python 3.6."""
