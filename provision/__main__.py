from provision.cli.start import main

main()
