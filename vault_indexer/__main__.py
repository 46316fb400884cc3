from vault_indexer.launcher import main

main()
