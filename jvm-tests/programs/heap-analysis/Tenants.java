import java.net.URL;
import java.net.URLClassLoader;
import java.nio.file.Paths;
import java.sql.Connection;
import java.sql.Driver;
import java.util.Properties;
import javax.tools.JavaCompiler;
import javax.tools.ToolProvider;

/**
 * The heaps of real programs: javac, after it has analysed the source that the property `source` names, and an H2
 * database from the jar in the property `h2`. It prints "ready", and waits for the end of its input.
 */
public class Tenants {
    static Object compiler;
    static Connection database;

    public static void main(String[] args) throws Exception {
        JavaCompiler javac = ToolProvider.getSystemJavaCompiler();
        compiler = javac.getTask(null, null, null, null, null,
            javac.getStandardFileManager(null, null, null).getJavaFileObjects(System.getProperty("source")));
        // JDK 8 compiles this folder too, without that class on its path.
        Class.forName("com.sun.source.util.JavacTask").getMethod("analyze").invoke(compiler);

        URL[] jar = {Paths.get(System.getProperty("h2")).toUri().toURL()};
        Driver driver = (Driver) new URLClassLoader(jar).loadClass("org.h2.Driver").getConstructor().newInstance();
        database = driver.connect("jdbc:h2:mem:", new Properties());
        database.createStatement().execute("create table t(id int primary key, name varchar) "
            + "as select x, 'name ' || x from system_range(1, 3000); create index on t(name)");
        System.out.println("ready");
        while (System.in.read() >= 0) { }
    }
}
