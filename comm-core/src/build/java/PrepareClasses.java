import java.io.IOException;
import java.lang.classfile.Attributes;
import java.lang.classfile.ClassFile;
import java.lang.classfile.ClassHierarchyResolver;
import java.lang.classfile.ClassModel;
import java.lang.classfile.ClassTransform;
import java.lang.classfile.CodeTransform;
import java.lang.classfile.MethodModel;
import java.lang.classfile.attribute.NestMembersAttribute;
import java.lang.classfile.constantpool.ClassEntry;
import java.lang.constant.ClassDesc;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardCopyOption;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;
import org.jspecify.annotations.NullMarked;

/**
 * Rewrites compiled classes in place, so that a rank starts and warms up quickly with no JVM options. It pads the methods
 * that are marked {@code NotInlined}, and has {@link EarlyLinker} link lambdas. A second run changes nothing.
 *
 * <p>Usage: {@code java PrepareClasses.java FOLDER}, with the folder and its dependencies on the class path.
 */
@NullMarked
public final class PrepareClasses {
    private static final String NOT_INLINED = "Lio/p2pcomm/internal/jit/NotInlined;";

    /** HotSpot's {@code FreqInlineSize}: it inlines no method with more bytes of code. */
    private static final int INLINE_LIMIT = 325;

    private final Path folder;
    private final ClassFile classFiles = ClassFile.of(
            ClassFile.ConstantPoolSharingOption.NEW_POOL,
            ClassFile.ClassHierarchyResolverOption.of(
                    ClassHierarchyResolver.ofResourceParsing(ClassLoader.getSystemClassLoader())
                            .cached()));

    private PrepareClasses(Path folder) {
        this.folder = folder;
    }

    public static void main(String[] args) throws IOException {
        new PrepareClasses(Path.of(args[0])).run();
    }

    /** A class is written after its lambdas and its nest's host, so that a run which is cut off can be repeated. */
    private void run() throws IOException {
        Map<ClassDesc, byte[]> rewritten = new LinkedHashMap<>();
        Map<ClassDesc, List<ClassDesc>> newMembersByHost = new LinkedHashMap<>();
        for (ClassModel model : readAll()) {
            EarlyLinker linker = new EarlyLinker(model, classFiles);
            if (linker.hasWork() || model.methods().stream().anyMatch(PrepareClasses::needsPadding)) {
                ClassTransform both = ClassTransform.transformingMethodBodies(linker)
                        .andThen(ClassTransform.endHandler(linker::addHelpers));
                ClassModel linked = classFiles.parse(classFiles.transformClass(model, both));
                rewritten.put(model.thisClass().asSymbol(), classFiles.transformClass(linked, padding()));
                for (Map.Entry<ClassDesc, byte[]> lambda : linker.lambdas().entrySet()) {
                    write(lambda.getKey(), lambda.getValue());
                    newMembersByHost
                            .computeIfAbsent(linker.nestHost(), _ -> new ArrayList<>())
                            .add(lambda.getKey());
                }
            }
        }
        for (Map.Entry<ClassDesc, List<ClassDesc>> nest : newMembersByHost.entrySet()) {
            byte[] host = rewritten.remove(nest.getKey());
            ClassModel model = host == null ? classFiles.parse(pathOf(nest.getKey())) : classFiles.parse(host);
            write(nest.getKey(), withNestMembers(model, nest.getValue()));
        }
        for (Map.Entry<ClassDesc, byte[]> other : rewritten.entrySet()) {
            write(other.getKey(), other.getValue());
        }
    }

    private static boolean needsPadding(MethodModel method) {
        boolean marked = method.findAttribute(Attributes.runtimeInvisibleAnnotations()).stream()
                .flatMap(attribute -> attribute.annotations().stream())
                .anyMatch(annotation -> annotation.className().equalsString(NOT_INLINED));
        return marked && method.findAttribute(Attributes.code()).orElseThrow().codeLength() <= INLINE_LIMIT;
    }

    /** The padding comes after the last instruction, so it never runs. */
    private static ClassTransform padding() {
        return ClassTransform.transformingMethodBodies(PrepareClasses::needsPadding, CodeTransform.endHandler(code -> {
            for (int i = 0; i < INLINE_LIMIT; i++) {
                code.nop();
            }
            code.athrow();
        }));
    }

    /** A lambda's body is private, so its class has to be a nestmate of the class that has the body. */
    private byte[] withNestMembers(ClassModel model, List<ClassDesc> added) {
        Stream<ClassDesc> old = model.findAttribute(Attributes.nestMembers()).stream()
                .flatMap(attribute -> attribute.nestMembers().stream().map(ClassEntry::asSymbol));
        NestMembersAttribute all = NestMembersAttribute.ofSymbols(
                Stream.concat(old, added.stream()).distinct().toList());
        ClassTransform replace = ClassTransform.dropping(NestMembersAttribute.class::isInstance)
                .andThen(ClassTransform.endHandler(builder -> builder.with(all)));
        return classFiles.transformClass(model, replace);
    }

    private List<ClassModel> readAll() throws IOException {
        List<ClassModel> models = new ArrayList<>();
        try (Stream<Path> files = Files.walk(folder)) {
            for (Path file : files.filter(each -> each.toString().endsWith(".class"))
                    .sorted()
                    .toList()) {
                models.add(classFiles.parse(file));
            }
        }
        return models;
    }

    private void write(ClassDesc name, byte[] bytes) throws IOException {
        Files.move(
                Files.write(folder.resolveSibling("class.partial"), bytes),
                pathOf(name),
                StandardCopyOption.ATOMIC_MOVE);
    }

    private Path pathOf(ClassDesc name) {
        return folder.resolve(name.packageName().replace('.', '/')).resolve(name.displayName() + ".class");
    }
}
