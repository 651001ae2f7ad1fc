"""The index of an archive of recordings, and the phone network whose frames it holds."""
