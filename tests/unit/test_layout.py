import re

from starhouse.config.project import get_project_directory


def test_python_models_use_only_what_spark_connect_has():
    classic_only = re.compile(r"\b(RDD|[sS]parkContext|_jvm|_jdf|_jc|_jsc|_sc|_jsparkSession|_java_obj)\b|\.rdd\b")
    files = [file for directory in ("udfs", "models") for file in (get_project_directory() / directory).rglob("*.py")]
    assert files
    assert [(file.name, match[0]) for file in files if (match := classic_only.search(file.read_text()))] == []


def test_no_test_imports_a_benchmark():
    import_pattern = re.compile(r"^\s*(from|import) benchmarks\b", re.MULTILINE)
    files = (get_project_directory() / "tests").rglob("*.py")
    assert [file.name for file in files if import_pattern.search(file.read_text())] == []
