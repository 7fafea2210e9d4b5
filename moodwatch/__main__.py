from moodwatch.cli import main

main()
