from giteval.cli.main import main

main()
