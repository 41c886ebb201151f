from featlab.cli import main

raise SystemExit(main())
