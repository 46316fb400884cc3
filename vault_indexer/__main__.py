from vault_indexer.cli import main

main()
