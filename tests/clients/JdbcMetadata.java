import java.lang.reflect.InvocationTargetException;
import java.lang.reflect.Method;
import java.sql.Connection;
import java.sql.DatabaseMetaData;
import java.sql.DriverManager;
import java.sql.ResultSet;
import java.sql.ResultSetMetaData;
import java.sql.SQLException;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.Comparator;
import java.util.List;
import java.util.Set;
import java.util.function.Predicate;

/** Asks a server at HOST:PORT all that DatabaseMetaData can, as a database tool would, and prints the answers. */
public class JdbcMetadata {
    static final String SCHEMA = """
            CREATE SCHEMA shop;
            CREATE TYPE shop.size AS ENUM ('s', 'm');
            CREATE TABLE shop.maker (id serial PRIMARY KEY, name varchar(40) NOT NULL UNIQUE, since date DEFAULT '2020-02-29');
            CREATE TABLE shop."Item" (maker int, number bigint GENERATED ALWAYS AS IDENTITY, gone int, size shop.size,
                price numeric(8, 2) DEFAULT 0 CHECK (price >= 0), gross numeric GENERATED ALWAYS AS (price * 1.25) STORED,
                tags text[], details jsonb, code char(3), seen timestamptz(3), PRIMARY KEY (number, maker));
            ALTER TABLE shop."Item" DROP COLUMN gone;
            CREATE INDEX by_price ON shop."Item" (price DESC, lower(code)) WHERE price > 1;
            CREATE VIEW shop.cheap AS SELECT number, price FROM shop."Item" WHERE price < 5;
            CREATE MATERIALIZED VIEW shop.total AS SELECT sum(price) FROM shop."Item";
            CREATE FUNCTION shop.taxed(amount numeric, rate int DEFAULT 25) RETURNS numeric LANGUAGE sql RETURN amount * rate;
            CREATE FUNCTION shop.makers(OUT id int, OUT name text) RETURNS SETOF record LANGUAGE sql AS 'SELECT id, name FROM shop.maker';
            COMMENT ON TABLE shop.maker IS 'Who makes things';
            COMMENT ON COLUMN shop.maker.name IS 'As registered';
            GRANT SELECT, UPDATE ON shop.maker TO PUBLIC;
            """;

    /** Their answers name the server, or list what else it holds. */
    static final Set<String> PARTICULAR = Set.of("getURL", "getConnection", "getDatabaseProductVersion",
            "getDatabaseMinorVersion", "getCatalogs", "getSchemas", "getTypeInfo");

    public static void main(String[] args) throws Exception {
        try (Connection db = DriverManager.getConnection("jdbc:postgresql://" + args[0] + "/postgres?user=postgres")) {
            db.createStatement().execute(SCHEMA);
            DatabaseMetaData meta = db.getMetaData();
            withoutArguments(meta);
            ofTheDatabase(meta);
            for (String table : List.of("maker", "Item", "cheap")) {
                ofTable(meta, table);
            }
            ofResult(db.prepareStatement("SELECT *, price + 1 AS more FROM shop.\"Item\", shop.maker").getMetaData());
            db.createStatement().execute("DROP SCHEMA shop CASCADE");
        }
    }

    static void withoutArguments(DatabaseMetaData meta) throws Exception {
        Method[] methods = DatabaseMetaData.class.getMethods();
        Arrays.sort(methods, Comparator.comparing(Method::toString));
        for (Method method : methods) {
            if (method.getParameterCount() > 0 || PARTICULAR.contains(method.getName())) {
                continue;
            }
            try {
                Object answer = method.invoke(meta);
                if (answer instanceof ResultSet rows) {
                    print(method.getName(), rows);
                } else {
                    System.out.println(method.getName() + ": " + answer);
                }
            } catch (InvocationTargetException failure) {
                System.out.println(method.getName() + ": " + ((SQLException) failure.getCause()).getSQLState());
            }
        }
    }

    static void ofTheDatabase(DatabaseMetaData meta) throws SQLException {
        Set<String> types = Set.of("int4", "_int4", "numeric", "varchar", "timestamptz", "jsonb", "uuid", "serial");
        print("type", meta.getTypeInfo(), row -> types.contains(row.get(0)));
        print("catalog", meta.getCatalogs(), row -> row.get(0).equals("postgres"));
        print("schema", meta.getSchemas(null, "sh%"));
        print("table", meta.getTables(null, "shop", "%", null));
        print("table or view", meta.getTables(null, "shop", null, new String[] {"TABLE", "VIEW"}));
        print("system table", meta.getTables(null, "pg_catalog", "pg_class", null));
        print("column", meta.getColumns(null, "shop", "%", "%"));
        print("type of ours", meta.getUDTs(null, "shop", "%", null));
        print("procedure", meta.getProcedures(null, "shop", "%"));
        print("function", meta.getFunctions(null, "shop", "%"));
        print("function column", meta.getFunctionColumns(null, "shop", "%", "%"));
        print("procedure column", meta.getProcedureColumns(null, "shop", "%", "%"));
        print("cross reference", meta.getCrossReference(null, "shop", "maker", null, "shop", "Item"));
    }

    static void ofTable(DatabaseMetaData meta, String table) throws SQLException {
        print("primary key", meta.getPrimaryKeys(null, "shop", table));
        print("imported key", meta.getImportedKeys(null, "shop", table));
        print("exported key", meta.getExportedKeys(null, "shop", table));
        print("index", meta.getIndexInfo(null, "shop", table, false, true));
        print("identifier", meta.getBestRowIdentifier(null, "shop", table, DatabaseMetaData.bestRowSession, true));
        print("version", meta.getVersionColumns(null, "shop", table));
        print("privilege", meta.getTablePrivileges(null, "shop", table));
        print("column privilege", meta.getColumnPrivileges(null, "shop", table, "n%"));
    }

    static void ofResult(ResultSetMetaData columns) throws SQLException {
        for (int i = 1; i <= columns.getColumnCount(); i++) {
            System.out.println("result: " + List.of(columns.getColumnLabel(i), columns.getColumnTypeName(i),
                    columns.getColumnClassName(i), columns.getPrecision(i), columns.getScale(i), columns.getTableName(i),
                    columns.isNullable(i), columns.isAutoIncrement(i)));
        }
    }

    static void print(String label, ResultSet rows) throws SQLException {
        print(label, rows, row -> true);
    }

    /** Sorted, since not every answer has an order, and without OIDs and sizes on disk. */
    static void print(String label, ResultSet rows, Predicate<List<String>> wanted) throws SQLException {
        List<String> lines = new ArrayList<>();
        while (rows.next()) {
            List<String> row = new ArrayList<>();
            for (int i = 1; i <= rows.getMetaData().getColumnCount(); i++) {
                if (!Set.of("SPECIFIC_NAME", "PAGES").contains(rows.getMetaData().getColumnLabel(i).toUpperCase())) {
                    row.add(rows.getString(i));
                }
            }
            if (wanted.test(row)) {
                lines.add(label + ": " + row);
            }
        }
        Collections.sort(lines);
        lines.forEach(System.out::println);
    }
}
