import java.sql.Connection;
import java.sql.DriverManager;
import java.sql.ResultSet;
import java.sql.SQLException;

/** Takes an address, a pattern of table names and a count. Prints the rows and nanoseconds of each call. */
public class GetColumns {
    public static void main(String[] args) throws SQLException {
        try (Connection connection = DriverManager.getConnection("jdbc:postgresql://" + args[0] + "/postgres", "postgres", "")) {
            for (int call = 0; call < Integer.parseInt(args[2]); call++) {
                long start = System.nanoTime();
                int rows = 0;
                try (ResultSet columns = connection.getMetaData().getColumns(null, "public", args[1], "%")) {
                    while (columns.next()) {
                        rows++;
                    }
                }
                System.out.println(rows + " " + (System.nanoTime() - start));
            }
        }
    }
}
