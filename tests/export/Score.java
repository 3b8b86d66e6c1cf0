import java.lang.reflect.Field;
import java.lang.reflect.Method;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Paths;
import java.time.Instant;
import java.time.LocalDate;
import java.time.temporal.ChronoUnit;
import java.util.ArrayList;
import java.util.List;

/** Scores NAME.in into NAME.out with each exported class NAME. Text travels in hexadecimal. */
public final class Score {
    public static void main(String[] names) throws Exception {
        for (String name : names) {
            Class<?> rowClass = Class.forName(name + "$Row");
            Method predict = Class.forName(name).getMethod("predict", rowClass);
            Field[] fields = rowClass.getFields();
            List<String> results = new ArrayList<>();
            for (String line : Files.readAllLines(Paths.get(name + ".in"))) {
                Object row = rowClass.getConstructor().newInstance();
                String[] cells = line.split(",");
                for (int j = 0; j < cells.length; j++) {
                    if (!cells[j].equals("-")) fields[j].set(row, read(cells[j], fields[j].getType()));
                }
                List<String> parts = new ArrayList<>();
                Object leaf = predict.invoke(null, row);
                for (Field field : leaf.getClass().getFields()) write(field.get(leaf), parts);
                results.add(String.join(",", parts));
            }
            Files.write(Paths.get(name + ".out"), results);
        }
    }

    private static Object read(String cell, Class<?> type) {
        if (type == String.class) {
            byte[] bytes = new byte[cell.length() / 2];
            for (int i = 0; i < bytes.length; i++) {
                bytes[i] = (byte) Integer.parseInt(cell.substring(2 * i + 1, 2 * i + 3), 16);
            }
            return new String(bytes, StandardCharsets.UTF_8);
        }
        double number = Double.parseDouble(cell);
        if (type == Boolean.class) return number != 0;
        if (type == LocalDate.class) return LocalDate.ofEpochDay((long) number);
        if (type == Instant.class) return Instant.EPOCH.plus((long) number, ChronoUnit.MICROS);
        return number;
    }

    private static void write(Object value, List<String> parts) {
        if (value instanceof double[]) {
            for (double number : (double[]) value) parts.add(Double.toString(number));
        } else if (value instanceof String) {
            StringBuilder hex = new StringBuilder("'");
            for (byte b : ((String) value).getBytes(StandardCharsets.UTF_8)) {
                hex.append(Integer.toHexString(b & 255 | 256).substring(1));
            }
            parts.add(hex.toString());
        } else {
            parts.add(value.toString());
        }
    }
}
