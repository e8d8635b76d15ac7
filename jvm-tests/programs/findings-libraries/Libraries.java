import com.github.luben.zstd.ZstdCompressCtx;
import io.netty.buffer.PooledByteBufAllocator;
import java.util.ArrayList;
import java.util.List;
import org.rocksdb.RocksDB;
import org.rocksdb.WriteBatch;

/** Usage: Libraries LIBRARY. Leaks about 50 MiB a second through it, prints "ill" after 250, and stops at 500. */
public class Libraries {
    static final List<Object> KEPT = new ArrayList<>();
    static final byte[] MEBIBYTE = new byte[1 << 20];

    static void netty() {
        KEPT.add(PooledByteBufAllocator.DEFAULT.directBuffer(MEBIBYTE.length).writeBytes(MEBIBYTE));
    }

    static void rocksdb() throws Exception {
        RocksDB.loadLibrary();
        WriteBatch batch = new WriteBatch();
        batch.put(new byte[1], MEBIBYTE);
        KEPT.add(batch);
    }

    static void zstd() {
        ZstdCompressCtx context = new ZstdCompressCtx();
        context.compressByteArray(new byte[1000], 0, 1000, MEBIBYTE, 0, MEBIBYTE.length);
        KEPT.add(context);
    }

    public static void main(String[] args) throws Exception {
        for (int step = 1; step <= 750; step++) {
            if (args[0].equals("netty")) netty();
            if (args[0].equals("rocksdb")) rocksdb();
            if (args[0].equals("zstd")) zstd();
            if (step == 250) System.out.println("ill");
            Thread.sleep(20);
        }
        System.in.read();
    }
}
