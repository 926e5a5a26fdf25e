"""The SQL that reads PostgreSQL's system catalogs, and that creates the change log of a private copy."""

WRITER_QUERY = """
    SELECT 1 FROM pg_stat_activity
    WHERE datname = current_database() AND backend_type = 'client backend' AND backend_xid IS NOT NULL
"""
FORMAT_SETTINGS = "SET timezone = 'UTC'", "SET bytea_output = 'hex'", "SET extra_float_digits = 1"
LOG_DEFINITION = f"""
    CREATE SCHEMA _entc;
    GRANT USAGE ON SCHEMA _entc TO PUBLIC;
    CREATE UNLOGGED TABLE _entc.log (id bigserial, table_name text, content jsonb, change int);
    CREATE FUNCTION _entc.log_rows() RETURNS trigger LANGUAGE plpgsql SECURITY DEFINER
    {" ".join(FORMAT_SETTINGS)} AS $$
    BEGIN
        IF TG_OP = 'TRUNCATE' THEN
            EXECUTE format('INSERT INTO _entc.log (table_name, content, change) SELECT %L, to_jsonb(t.*), -1 '
                'FROM ONLY %s t', TG_ARGV[0], TG_RELID::regclass);
        END IF;
        IF TG_OP IN ('UPDATE', 'DELETE') THEN
            INSERT INTO _entc.log (table_name, content, change) VALUES (TG_ARGV[0], to_jsonb(OLD), -1);
        END IF;
        IF TG_OP IN ('UPDATE', 'INSERT') THEN
            INSERT INTO _entc.log (table_name, content, change) VALUES (TG_ARGV[0], to_jsonb(NEW), 1);
        END IF;
        RETURN NULL;
    END $$
"""
SCHEMA_QUERY = """
    WITH own AS (SELECT oid FROM pg_namespace WHERE nspname !~ '^pg_' AND nspname != 'information_schema'),
    relations AS (SELECT oid FROM pg_class WHERE relnamespace IN (TABLE own))
    SELECT pg_get_constraintdef(oid) FROM pg_constraint WHERE connamespace IN (TABLE own)
    UNION ALL SELECT pg_get_indexdef(indexrelid) FROM pg_index WHERE indisunique AND indrelid IN (TABLE relations)
    UNION ALL SELECT pg_get_triggerdef(oid) FROM pg_trigger WHERE NOT tgisinternal
    UNION ALL SELECT pg_get_ruledef(oid) FROM pg_rewrite WHERE ev_class IN (TABLE relations)
    UNION ALL SELECT pg_get_functiondef(oid) FROM pg_proc WHERE prokind IN ('f', 'p') AND pronamespace IN (TABLE own)
    UNION ALL SELECT concat(adrelid::regclass, adnum, pg_get_expr(adbin, adrelid)) FROM pg_attrdef
    UNION ALL SELECT concat(enumtypid::regtype, enumlabel) FROM pg_enum
    UNION ALL SELECT concat(sequencename, last_value) FROM pg_sequences
"""
STRUCTURE_QUERY = """
    WITH own AS (SELECT oid, relnamespace, relname FROM pg_class
        WHERE oid >= 16384 AND relkind IN ('r', 'p', 'v', 'm') AND relpersistence != 't')
    SELECT sum(hashtext(part))::text FROM (
        SELECT concat(own.*, attname, atttypid, attnotnull) FROM own JOIN pg_attribute ON attrelid = own.oid
        WHERE attrelid >= 16384 AND attnum > 0
        UNION ALL SELECT concat(pg_trigger.oid, pg_trigger.xmin) FROM own JOIN pg_trigger ON tgrelid = own.oid
        UNION ALL SELECT pg_constraint.oid::text FROM own JOIN pg_constraint ON conrelid = own.oid
        UNION ALL SELECT concat(indrelid, indkey) FROM own JOIN pg_index ON indrelid = own.oid AND indisunique
    ) AS parts (part)
"""
"""A hash of the tables and views, with their columns, triggers and constraints. Lower OIDs are the system's.

A trigger's `xmin` changes even if a call disables the trigger and enables it again.
"""
MATERIALIZED_VIEW_QUERY = "SELECT oid::regclass::text FROM pg_class WHERE relkind = 'm' AND relispopulated"
PARTITION_QUERY = "SELECT relid::text FROM pg_partition_tree($1) WHERE isleaf AND level > 0"
SETTING_QUERY = """
    SELECT option_name, option_value FROM pg_db_role_setting, pg_options_to_table(setconfig)
    WHERE setdatabase = (SELECT oid FROM pg_database WHERE datname = $1)
        AND setrole IN (0, (SELECT oid FROM pg_roles WHERE rolname = session_user))
        AND option_name IN ('search_path', 'TimeZone', 'DateStyle', 'IntervalStyle', 'default_text_search_config')
    ORDER BY setrole
"""
"""The settings of the database `$1` that affect the results of queries. pg_dump omits them."""
SEQUENCE_QUERY = "SELECT seqrelid::regclass::text, seqincrement FROM pg_sequence"
SEQUENCE_COLUMN_QUERY = """
    SELECT seqrelid::regclass::text, nullif(nspname, current_schema), relname, attname FROM (
        SELECT objid, refobjid, refobjsubid FROM pg_depend
        WHERE classid = 'pg_class'::regclass AND deptype IN ('a', 'i')
        UNION SELECT refobjid, adrelid, adnum FROM pg_depend JOIN pg_attrdef ON pg_attrdef.oid = objid
        WHERE classid = 'pg_attrdef'::regclass
    ) AS uses (sequence_id, table_id, column_number)
    JOIN pg_sequence ON seqrelid = sequence_id AND seqincrement > 0
    JOIN pg_attribute ON attrelid = table_id AND attnum = column_number
    JOIN pg_class ON pg_class.oid = table_id JOIN pg_namespace ON pg_namespace.oid = relnamespace
"""
"""Each ascending sequence, with each column that owns it or that uses it in its default."""
