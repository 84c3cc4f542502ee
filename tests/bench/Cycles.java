import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.concurrent.atomic.AtomicInteger;
import org.apache.curator.framework.CuratorFramework;
import org.apache.curator.framework.CuratorFrameworkFactory;
import org.apache.curator.framework.recipes.locks.InterProcessMutex;
import org.apache.curator.retry.RetryNTimes;

/** Curator's mutex, one object for each thread, as a contestant. See contest.h. */
public class Cycles
{
    private final AtomicInteger cycles = new AtomicInteger();
    private final double[] handOffs = new double[200000];
    private volatile boolean stopping;
    private volatile long releasedAt;

    private void contend(InterProcessMutex mutex, int holdUs)
    {
        try {
            while (!stopping) {
                mutex.acquire();
                handOffs[cycles.getAndIncrement() % handOffs.length] =
                    (System.nanoTime() - releasedAt) / 1e6;
                if (holdUs > 0)
                    Thread.sleep(holdUs / 1000);
                releasedAt = System.nanoTime();
                mutex.release();
            }
        } catch (Exception error) {
            error.printStackTrace();
            System.exit(1);
        }
    }

    private void race(List<CuratorFramework> sessions, String[] words) throws Exception
    {
        List<Thread> threads = new ArrayList<>();
        for (int i = 0; i < Integer.parseInt(words[2]); i++) {
            InterProcessMutex mutex =
                new InterProcessMutex(sessions.get(i % sessions.size()), words[0]);
            threads.add(new Thread(() -> contend(mutex, Integer.parseInt(words[4]))));
            threads.get(i).start();
        }
        while (cycles.get() < 2 * threads.size() + 20)
            Thread.sleep(1);
        int first = cycles.get();
        long began = System.nanoTime();
        Thread.sleep((long)(Double.parseDouble(words[3]) * 1000));
        int timed = cycles.get() - first;
        double rate = timed * 1e9 / (System.nanoTime() - began);
        stopping = true;
        for (Thread thread : threads)
            thread.join();
        Arrays.sort(handOffs, first, first + timed);
        System.out.println(cycles + " " + rate + " " + handOffs[first + timed / 2] + " " +
                           handOffs[first + timed * 99 / 100]);
    }

    public static void main(String[] arguments) throws Exception
    {
        BufferedReader input = new BufferedReader(new InputStreamReader(System.in));
        for (String line; (line = input.readLine()) != null;) {
            String[] words = line.split(" ");
            List<CuratorFramework> sessions = new ArrayList<>();
            for (int i = 0; i < Integer.parseInt(words[1]); i++) {
                sessions.add(CuratorFrameworkFactory.builder()
                                 .connectString(arguments[0])
                                 .sessionTimeoutMs(30000)
                                 .ensembleTracker(false)
                                 .retryPolicy(new RetryNTimes(10, 100))
                                 .build());
                sessions.get(i).start();
                sessions.get(i).blockUntilConnected();
            }
            System.out.println("ready");
            input.readLine();
            new Cycles().race(sessions, words);
            input.readLine();
            /* Each close sleeps for 100 ms. */
            List<Thread> closing = new ArrayList<>();
            for (CuratorFramework session : sessions)
                closing.add(new Thread(session::close));
            closing.forEach(Thread::start);
            for (Thread thread : closing)
                thread.join();
            System.out.println("closed");
        }
    }
}
