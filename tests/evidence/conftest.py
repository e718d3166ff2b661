from tests.targets.conftest import serve as serve
