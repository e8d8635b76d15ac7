import java.io.File;
import java.io.IOException;
import java.lang.management.ManagementFactory;
import java.util.ArrayList;
import java.util.List;
import java.util.zip.Deflater;
import org.apache.hadoop.conf.Configured;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.io.LongWritable;
import org.apache.hadoop.io.Text;
import org.apache.hadoop.mapreduce.Job;
import org.apache.hadoop.mapreduce.Mapper;
import org.apache.hadoop.mapreduce.Reducer;
import org.apache.hadoop.mapreduce.TaskAttemptID;
import org.apache.hadoop.mapreduce.lib.input.FileInputFormat;
import org.apache.hadoop.mapreduce.lib.output.FileOutputFormat;
import org.apache.hadoop.util.Tool;
import org.apache.hadoop.util.ToolRunner;

/**
 * Maps spend their CPU in hotInMap and the reducer in hotInReduce. At the input line "hang", a map's first
 * attempt stays in hotUntilKilled, and the client kills it. At "leak", it leaks until YARN does.
 */
public class MyJob extends Configured implements Tool {
    static volatile long sink;

    static long cpuMillis() {
        return ManagementFactory.getThreadMXBean().getCurrentThreadCpuTime() / 1_000_000;
    }

    static void hotInMap() {
        for (long end = cpuMillis() + 3500, x = 1; cpuMillis() < end; sink = x) {
            for (int i = 0; i < 2_000_000; i++) x = x * 31 + (x >>> 7);
        }
    }

    static void hotInReduce() {
        for (long end = cpuMillis() + 2000, x = 1; cpuMillis() < end; sink = x) {
            for (int i = 0; i < 2_000_000; i++) x = x * 33 + (x >>> 5);
        }
    }

    static void hotUntilKilled(File marker) throws IOException {
        for (long ready = cpuMillis() + 2500, x = 1; ; sink = x) {
            for (int i = 0; i < 2_000_000; i++) x = x * 37 + (x >>> 3);
            if (cpuMillis() > ready) marker.createNewFile();
        }
    }

    static void leakUntilKilled() throws InterruptedException {
        byte[] text = new byte[100_000];
        for (List<Deflater> unclosed = new ArrayList<>(); unclosed.size() < 8000; Thread.sleep(4)) {
            Deflater deflater = new Deflater();
            deflater.setInput(text);
            deflater.deflate(new byte[1000]);
            unclosed.add(deflater);
        }
    }

    public static class Maps extends Mapper<LongWritable, Text, LongWritable, Text> {
        @Override
        protected void map(LongWritable key, Text line, Context context) throws IOException, InterruptedException {
            TaskAttemptID attempt = context.getTaskAttemptID();
            if (line.toString().equals("hang") && attempt.getId() == 0) {
                hotUntilKilled(new File(context.getConfiguration().get("hanging"), attempt.toString()));
            }
            if (line.toString().equals("leak") && attempt.getId() == 0) leakUntilKilled();
            hotInMap();
            context.write(key, line);
        }
    }

    public static class Reduces extends Reducer<LongWritable, Text, LongWritable, Text> {
        @Override
        protected void cleanup(Context context) {
            hotInReduce();
        }
    }

    @Override
    public int run(String[] args) throws Exception {
        File hanging = new File("hanging").getAbsoluteFile();
        hanging.mkdir();
        getConf().set("hanging", hanging.toString());
        Job job = Job.getInstance(getConf());
        job.setJarByClass(MyJob.class);
        job.setMapperClass(Maps.class);
        job.setReducerClass(Reduces.class);
        FileInputFormat.addInputPath(job, new Path(args[0]));
        FileOutputFormat.setOutputPath(job, new Path(args[1]));
        job.submit();
        System.out.println("application=" + job.getJobID().toString().replace("job", "application"));
        for (boolean hasKilled = false; !job.isComplete(); Thread.sleep(200)) {
            for (String attempt : hasKilled ? new String[0] : hanging.list()) {
                job.killTask(TaskAttemptID.forName(attempt));
                System.out.println("killed=" + attempt);
                hasKilled = true;
            }
        }
        System.err.println(job.getStatus().getFailureInfo());
        return job.isSuccessful() ? 0 : 1;
    }

    public static void main(String[] args) throws Exception {
        System.exit(ToolRunner.run(new MyJob(), args));
    }
}
