from kubelapse.cli.main import main

main()
