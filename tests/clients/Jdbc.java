import java.io.StringReader;
import java.io.StringWriter;
import java.math.BigDecimal;
import java.sql.Connection;
import java.sql.Date;
import java.sql.DriverManager;
import java.sql.PreparedStatement;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.sql.Statement;
import java.sql.Timestamp;
import java.util.Arrays;
import java.util.UUID;
import org.postgresql.PGConnection;

/** Uses a server at HOST:PORT as an application would, and prints what it sees. */
public class Jdbc {
    public static void main(String[] args) throws Exception {
        String url = "jdbc:postgresql://" + args[0] + "/postgres?user=postgres";
        try (Connection db = DriverManager.getConnection(url);
                Connection rewriting = DriverManager.getConnection(url + "&reWriteBatchedInserts=true")) {
            db.createStatement().execute("CREATE TABLE orders (id bigint PRIMARY KEY, item text, price numeric(8, 2),"
                    + " weight float8, paid bool, due date, placed timestamp, seen timestamptz, token uuid)");
            insertBatch(db, 0, 300);
            insertBatch(rewriting, 300, 1000);
            failingBatch(db);
            preparedPastTheFifthRun(db);
            acrossASchemaChange(db);
            arraysAndDocuments(db);
            fetchInPieces(db);
            copyBothWays(db);
            cancel(db);
        }
    }

    static void insertBatch(Connection db, int from, int to) throws SQLException {
        PreparedStatement insert = db.prepareStatement("INSERT INTO orders VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)");
        for (int id = from; id < to; id++) {
            Timestamp moment = new Timestamp(1_711_800_000_123L + id * 3_600_000L);
            insert.setInt(1, id);
            insert.setString(2, id % 4 == 0 ? null : "item " + id % 9);
            insert.setBigDecimal(3, BigDecimal.valueOf(id * 1005L, 3));
            insert.setDouble(4, id / 8.0);
            insert.setBoolean(5, id % 2 == 0);
            insert.setDate(6, new Date(moment.getTime()));
            insert.setTimestamp(7, moment);
            insert.setTimestamp(8, moment);
            insert.setObject(9, new UUID(id, -id));
            insert.addBatch();
        }
        System.out.println("batch: " + Arrays.stream(insert.executeBatch()).summaryStatistics());
    }

    static void failingBatch(Connection db) throws SQLException {
        PreparedStatement insert = db.prepareStatement("INSERT INTO orders (id) VALUES (?)");
        for (long id : new long[] {-1, 5, -2}) {
            insert.setLong(1, id);
            insert.addBatch();
        }
        try {
            insert.executeBatch();
        } catch (SQLException error) {
            System.out.println("failing batch: " + error.getSQLState());
        }
        print("rows", db.createStatement().executeQuery("SELECT count(*) FROM orders"));
    }

    /** On the fifth run the driver names the statement, and then asks for results in binary. */
    static void preparedPastTheFifthRun(Connection db) throws SQLException {
        PreparedStatement lookup = db.prepareStatement("SELECT * FROM orders WHERE id = ?");
        PreparedStatement report = db.prepareStatement(
                "SELECT paid, count(*), avg(price), max(seen) FROM orders WHERE item = ? AND due < ? GROUP BY 1 ORDER BY 1");
        for (int run = 0; run < 8; run++) {
            lookup.setLong(1, run * 111);
            print("lookup", lookup.executeQuery());
            report.setString(1, "item " + run);
            report.setDate(2, Date.valueOf("2024-04-20"));
            print("report", report.executeQuery());
        }
        var columns = lookup.getMetaData();
        for (int i = 1; i <= columns.getColumnCount(); i++) {
            System.out.printf("column: %s %d (%d, %d)%n",
                    columns.getColumnLabel(i), columns.getColumnType(i), columns.getPrecision(i), columns.getScale(i));
        }
    }

    /** The driver prepares again by itself, if the error says that the result has changed its shape. */
    static void acrossASchemaChange(Connection db) throws SQLException {
        db.createStatement().execute("CREATE TABLE notes (id serial PRIMARY KEY, body text)");
        PreparedStatement insert = db.prepareStatement("INSERT INTO notes (body) VALUES (?)", new String[] {"id"});
        PreparedStatement lookup = db.prepareStatement("SELECT * FROM notes WHERE id = ?");
        for (int run = 1; run <= 9; run++) {
            if (run == 7) {
                db.createStatement().execute("ALTER TABLE notes ADD COLUMN stars int DEFAULT 3");
            }
            insert.setString(1, "note " + run);
            insert.executeUpdate();
            print("key", insert.getGeneratedKeys());
            lookup.setInt(1, run);
            print("note", lookup.executeQuery());
        }
    }

    /** Arrays go in binary from the first run, and come back so after the fifth. */
    static void arraysAndDocuments(Connection db) throws SQLException {
        PreparedStatement query = db.prepareStatement("SELECT array_agg(id ORDER BY id), array_agg(item ORDER BY id), ?::int[][],"
                + " ?::jsonb -> 'a' FROM orders WHERE id = ANY (?) AND coalesce(item, '') <> ALL (?)");
        for (long run = 0; run < 7; run++) {
            query.setObject(1, new int[][] {{1, 2}, {3, (int) run}});
            query.setString(2, "{\"a\": [" + run + "]}");
            query.setArray(3, db.createArrayOf("bigint", new Long[] {run, null, run + 4, 10L}));
            query.setArray(4, db.createArrayOf("text", new String[] {"item 1", "a \"b\""}));
            ResultSet row = query.executeQuery();
            row.next();
            Object[] seen = {row.getArray(1).getArray(), row.getArray(2).getArray(), row.getArray(3).getArray(), row.getString(4)};
            System.out.println("arrays: " + Arrays.deepToString(seen));
        }
    }

    /** Two portals, suspended in turn. */
    static void fetchInPieces(Connection db) throws SQLException {
        db.setAutoCommit(false);
        Statement up = db.createStatement();
        Statement down = db.createStatement();
        up.setFetchSize(7);
        down.setFetchSize(100);
        ResultSet rising = up.executeQuery("SELECT id FROM orders ORDER BY id");
        ResultSet falling = down.executeQuery("SELECT id FROM orders ORDER BY id DESC");
        long products = 0;
        while (rising.next() && falling.next()) {
            products += rising.getLong(1) * falling.getLong(1);
        }
        System.out.println("fetched: " + products + ", more: " + falling.next());
        db.commit();
        db.setAutoCommit(true);
    }

    static void copyBothWays(Connection db) throws Exception {
        var copier = db.unwrap(PGConnection.class).getCopyAPI();
        var csv = new StringReader("2000,\"a, b\",2025-07-01 12:00\n2001,,\n");
        System.out.println("copied in: " + copier.copyIn("COPY orders (id, item, seen) FROM STDIN (FORMAT csv)", csv));
        var out = new StringWriter();
        long rows = copier.copyOut("COPY (SELECT * FROM orders WHERE id > 997 ORDER BY id) TO STDOUT (FORMAT csv)", out);
        System.out.print("copied out: " + rows + "\n" + out);
    }

    /** A timeout is a cancel request, sent on a second connection. */
    static void cancel(Connection db) throws SQLException {
        Statement slow = db.createStatement();
        slow.setQueryTimeout(1);
        try {
            slow.executeQuery("SELECT count(*) FROM orders a, orders b, orders c, orders d"
                    + " WHERE (a.id + b.id + c.id + d.id) % 7 = 0");
        } catch (SQLException error) {
            System.out.println("cancelled: " + error.getSQLState());
        }
        print("afterwards", db.createStatement().executeQuery("SELECT 1"));
    }

    static void print(String label, ResultSet rows) throws SQLException {
        while (rows.next()) {
            var line = new StringBuilder(label + ":");
            for (int i = 1; i <= rows.getMetaData().getColumnCount(); i++) {
                line.append(' ').append(rows.getObject(i));
            }
            System.out.println(line);
        }
    }
}
