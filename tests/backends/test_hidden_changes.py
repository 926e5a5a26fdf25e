"""Writes that triggers do not log, that rows do not show, or that a reset does not undo."""

from backends.test_schema_features import ORDERS, PAY, create_project, list_verdicts, run_trials


def check_verdicts(directory, database, schema, expected_verdicts):
    """Run each statement of `expected_verdicts` before the reference's, as consecutive trials on one copy."""
    create_project(directory, database, ORDERS + schema, PAY)
    result = run_trials(directory, *([*statements.split("; "), PAY] for statements in expected_verdicts))
    assert dict(zip(expected_verdicts, list_verdicts(result), strict=True)) == expected_verdicts


def require_condition(condition):
    """Return a statement that fails its trial unless `condition` holds."""
    return f"DELETE FROM orders WHERE NOT ({condition})"


def test_small_changes_of_values_never_pass(tmp_path, database):
    schema = """
        CREATE TABLE items (id INT PRIMARY KEY, amount NUMERIC(30, 15), data JSON);
        INSERT INTO items VALUES (1, 1e-12, '{"flags": [1]}'), (2, 12345678901234.56, 'null');
    """
    expected_verdicts = {
        """UPDATE items SET data = '{"flags": [true]}' WHERE id = 1""": "fail",
        "UPDATE items SET amount = amount * 2 WHERE id = 1": "undecided",
        "UPDATE items SET amount = amount + 0.01 WHERE id = 2": "undecided",
        "UPDATE items SET data = NULL WHERE id = 2": "pass",
        require_condition("SELECT data IS NOT NULL FROM items WHERE id = 2"): "pass",
        "CREATE UNIQUE INDEX one_status ON orders (status)": "undecided",
    }
    check_verdicts(tmp_path, database, schema, expected_verdicts)


def test_unlogged_sqlite_writes_never_pass_or_leak(tmp_path):
    schema = """
        CREATE TABLE tags (name TEXT PRIMARY KEY); CREATE TABLE counts (id INT PRIMARY KEY);
        CREATE TABLE users (id INTEGER PRIMARY KEY, email TEXT); INSERT INTO users VALUES (1, 'A');
        CREATE UNIQUE INDEX "by (email" ON users (lower(trim(email, ')')) DESC) WHERE id > 0;
        CREATE VIRTUAL TABLE search USING fts5(body); INSERT INTO search VALUES ('flat tyre');
        CREATE TABLE events (data JSON);
    """
    expected_verdicts = {
        "INSERT INTO tags VALUES (NULL)": "undecided",
        "INSERT INTO counts VALUES (NULL)": "undecided",
        "REPLACE INTO users VALUES (2, 'a'); DELETE FROM users WHERE id = 2": "fail",
        require_condition("SELECT count(*) = 1 FROM users"): "pass",
        "DELETE FROM search": "undecided",
        require_condition("SELECT count(*) = 1 FROM search"): "pass",
        r"""INSERT INTO events VALUES ('"\ud800"')""": "fail",
    }
    check_verdicts(tmp_path, str(tmp_path / "seed.db"), schema, expected_verdicts)


def test_unlogged_postgresql_writes_never_pass_or_leak(tmp_path, postgres_url):
    schema = """
        CREATE TABLE visits (region text) PARTITION BY LIST (region);
        CREATE TABLE east PARTITION OF visits FOR VALUES IN ('east'); INSERT INTO visits VALUES ('east'), ('east');
        CREATE MATERIALIZED VIEW totals AS SELECT count(*) FROM visits;
    """
    expected_verdicts = {
        "TRUNCATE east": "fail",
        "TRUNCATE visits; INSERT INTO visits VALUES ('east'), ('east')": "fail",
        "SET session_replication_role = replica; DELETE FROM visits": "fail",
        require_condition("SELECT count(*) = 2 FROM visits"): "pass",
        "DELETE FROM visits; REFRESH MATERIALIZED VIEW totals": "fail",
        require_condition("SELECT count = 2 FROM totals"): "pass",
        "ALTER TABLE notes DISABLE TRIGGER USER": "undecided",
    }
    check_verdicts(tmp_path, postgres_url, schema, expected_verdicts)
