"""The follower that enters the entries of a feed's log in its history."""
