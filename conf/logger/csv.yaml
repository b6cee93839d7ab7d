# Every run writes metrics.csv, so this option adds nothing.
{}
