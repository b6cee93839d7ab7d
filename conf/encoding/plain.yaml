name: plain # the budget alone, for a generator that reads the problems itself
