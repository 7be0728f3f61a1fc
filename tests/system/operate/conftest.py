import pytest

pytest.register_assert_rewrite("system.operate.tools")
