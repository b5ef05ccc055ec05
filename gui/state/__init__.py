"""What the window shows, apart from the widgets that show it. For the GUI thread only."""
