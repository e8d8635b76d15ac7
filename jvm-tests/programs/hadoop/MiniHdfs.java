import java.io.File;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.hdfs.MiniDFSCluster;

/** Runs HDFS in the working folder, until its input ends. */
public class MiniHdfs {
    public static void main(String[] args) throws Exception {
        MiniDFSCluster cluster = new MiniDFSCluster.Builder(new Configuration(), new File("hdfs").getAbsoluteFile()).build();
        cluster.waitActive();
        System.out.println("uri=" + cluster.getURI() + "\npid=" + ProcessHandle.current().pid() + "\nready");
        System.in.read();
        Runtime.getRuntime().halt(0);
    }
}
