import java.sql.Connection;
import java.sql.DatabaseMetaData;
import java.sql.DriverManager;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.sql.Statement;

/** Prints what a JDBC tool learns about each schema given, then uses the last as an application. */
public class Discover {
    static void print(String schema, String kind, ResultSet rows, String... fields)
            throws SQLException {
        while (rows.next()) {
            StringBuilder line = new StringBuilder(schema + "|" + kind);
            for (String field : fields)
                line.append("|").append(rows.getString(field));
            System.out.println(line);
        }
    }

    static void describe(DatabaseMetaData database, String schema) throws SQLException {
        String[] types = {"TABLE", "FOREIGN TABLE"};
        print(schema, "table", database.getTables(null, schema, "%", types), "TABLE_NAME", "REMARKS");
        print(schema, "column", database.getColumns(null, schema, "%", "%"), "TABLE_NAME",
              "COLUMN_NAME", "TYPE_NAME", "IS_NULLABLE", "REMARKS");
        ResultSet tables = database.getTables(null, schema, "%", types);
        while (tables.next()) {
            String table = tables.getString("TABLE_NAME");
            print(schema, "key", database.getPrimaryKeys(null, schema, table), "TABLE_NAME",
                  "COLUMN_NAME", "KEY_SEQ");
            print(schema, "join", database.getImportedKeys(null, schema, table), "FKTABLE_NAME",
                  "FKCOLUMN_NAME", "PKTABLE_NAME", "PKCOLUMN_NAME", "DELETE_RULE");
            print(schema, "index", database.getIndexInfo(null, schema, table, false, true),
                  "INDEX_NAME", "COLUMN_NAME", "NON_UNIQUE");
        }
    }

    public static void main(String[] arguments) throws SQLException {
        try (Connection connection = DriverManager.getConnection(arguments[0])) {
            for (int i = 1; i < arguments.length; i++)
                describe(connection.getMetaData(), arguments[i]);
            connection.setSchema(arguments[arguments.length - 1]);
            Statement insert = connection.createStatement();
            insert.executeUpdate("INSERT INTO customers (email, country, is_business, joined_on) "
                                 + "VALUES ('new@example.com', 'Peru', false, current_date)",
                                 Statement.RETURN_GENERATED_KEYS);
            print("application", "inserted", insert.getGeneratedKeys(), "customer_id");
        }
    }
}
