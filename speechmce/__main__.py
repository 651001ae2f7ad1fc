from speechmce.cli.main import main

main()
