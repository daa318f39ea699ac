from opsuite.cli.main import main

raise SystemExit(main())
