from gpuwhy.cli.main import main

main()
