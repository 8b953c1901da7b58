// Compiled at each start by Janino, which Spark ships, so that no JDK is needed. Janino has no generics or lambdas.
package starhouse;

import java.nio.charset.StandardCharsets;
import java.security.MessageDigest;
import java.util.Arrays;
import java.util.Locale;
import java.util.Map;
import java.util.Set;
import javax.security.sasl.AuthenticationException;
import org.apache.hive.service.auth.PasswdAuthenticationProvider;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.sql.catalyst.expressions.Alias;
import org.apache.spark.sql.catalyst.expressions.Attribute;
import org.apache.spark.sql.catalyst.expressions.NamedExpression$;
import org.apache.spark.sql.catalyst.parser.ParameterContext;
import org.apache.spark.sql.catalyst.parser.ParseException;
import org.apache.spark.sql.catalyst.plans.logical.Command;
import org.apache.spark.sql.catalyst.plans.logical.LogicalPlan;
import org.apache.spark.sql.catalyst.plans.logical.Project;
import org.apache.spark.sql.catalyst.plans.logical.ScriptTransformation;
import org.apache.spark.sql.catalyst.rules.Rule;
import org.apache.spark.sql.catalyst.trees.TreeNode;
import org.apache.spark.sql.execution.SparkSqlParser;
import org.apache.spark.sql.execution.command.SetCommand;
import org.apache.spark.sql.internal.SQLConf;
import scala.Option;
import scala.Product;
import scala.Tuple2;
import scala.collection.Iterator;
import scala.collection.immutable.Nil$;
import scala.collection.immutable.Seq;
import scala.jdk.javaapi.CollectionConverters;
import scala.runtime.AbstractFunction1;
import scala.runtime.AbstractFunction2;
import scala.runtime.BoxedUnit;

/** Checks a client's password and statements. */
public class Gate implements PasswdAuthenticationProvider {
    static final String READ_COMMANDS =
        "(Show|Describe|Explain)\\w*|(Set|Reset|SetCatalog|SetNamespace)Command|SetCatalogAndNamespace";
    static final String FILELESS_LEAVES =
        "(OneRow|Local)Relation|(Unr|R)esolvedInlineTable|(Unresolved|Current)Namespace[$]?|UnresolvedFunctionName";
    static final String TABLE_FUNCTIONS =
        "range|stack|json_tuple|collations|sql_keywords|(inline|(pos|variant_)?explode)(_outer)?";
    // Other options reach Hadoop, where they redirect paths. A catalog plugin connects to any URL.
    static final String CLIENT_OPTIONS = "spark\\.sql\\.(?!catalog\\.).*";

    private static volatile String password;
    static volatile Map serverOptions;
    static volatile Set servedTables;

    public static void configure(String expectedPassword, Map options) {
        password = expectedPassword;
        serverOptions = options;
    }

    /** Takes names of the form schema.table, in lower case. */
    public static void setServedTables(Set names) {
        servedTables = names;
    }

    public void Authenticate(String user, String suppliedPassword) throws AuthenticationException {
        byte[] suppliedBytes = suppliedPassword.getBytes(StandardCharsets.UTF_8);
        if (!MessageDigest.isEqual(suppliedBytes, password.getBytes(StandardCharsets.UTF_8))) {
            throw new AuthenticationException("Wrong password");
        }
    }

    /** Adds ReadOnlyCheck to each new session. No Spark option can disable a check rule. */
    public static class ReadOnlyCheckFactory extends AbstractFunction1 {
        public Object apply(Object session) {
            return new ReadOnlyCheck();
        }
    }

    /** Adds TableListingRule to each new session. */
    public static class TableListingRuleFactory extends AbstractFunction1 {
        public Object apply(Object session) {
            return new TableListingRule();
        }
    }

    /**
     * Reorders the output of SHOW TABLES and SHOW VIEWS. Hive clients read the name from the first column, and Spark
     * clients from the second or by column name, so both columns hold the name and the schema is last.
     */
    public static class TableListingRule extends Rule {
        public TreeNode apply(TreeNode node) {
            if (!node.nodeName().matches("Show(Tables|Views)(Command)?") || !((LogicalPlan) node).resolved()) {
                return node;
            }
            LogicalPlan plan = (LogicalPlan) node;
            Seq columns = plan.output();
            if (columns.length() != 3) {
                return node;  // SHOW TABLE EXTENDED
            }
            Attribute name = (Attribute) columns.apply(1);
            Object nameAlias = new Alias(
                name, "tab_name", NamedExpression$.MODULE$.newExprId(), Nil$.MODULE$, Option.empty(), Nil$.MODULE$);
            Object[] projection = {nameAlias, name, columns.apply(2), columns.apply(0)};
            return new Project(CollectionConverters.asScala(Arrays.asList(projection)).toList(), plan);
        }
    }

    /** Rejects an analysed plan that would change a file or the catalog, which all clients share, or run a program. */
    public static class ReadOnlyCheck extends AbstractFunction1 {
        public Object apply(Object plan) {
            TreeNode node = (TreeNode) plan;
            checkReadOnly(node);
            applyToAll(node.children().iterator());
            applyToAll(node.innerChildren().iterator());
            return BoxedUnit.UNIT;
        }

        private void applyToAll(Iterator plans) {
            while (plans.hasNext()) {
                apply(plans.next());
            }
        }
    }

    /** Replaces the parser of each new session. Delta's parser is dropped, and with it statements that take a path. */
    public static class ParserFactory extends AbstractFunction2 {
        public Object apply(Object session, Object defaultParser) {
            return new CheckingParser((SparkSession) session);
        }
    }

    /**
     * Checks a statement before analysis, which already opens the files and URLs that it names. The definitions of the
     * served views go through parseQuery, which is not checked.
     */
    public static class CheckingParser extends SparkSqlParser {
        private final SparkSession session;

        CheckingParser(SparkSession session) {
            this.session = session;
        }

        public LogicalPlan parsePlan(String sql) throws ParseException {
            return checkStatement(super.parsePlan(sql));
        }

        public LogicalPlan parsePlanWithParameters(String sql, ParameterContext parameters) throws ParseException {
            return checkStatement(super.parsePlanWithParameters(sql, parameters));
        }

        /** Also unsets the options of the connection request that SET would have rejected. */
        private LogicalPlan checkStatement(LogicalPlan plan) {
            SQLConf conf = session.sessionState().conf();
            for (Iterator keys = conf.getAllConfs().keysIterator(); keys.hasNext(); ) {
                String key = (String) keys.next();
                if (!key.matches(CLIENT_OPTIONS) && !conf.getConfString(key).equals(serverOptions.get(key))) {
                    conf.unsetConf(key);
                }
            }
            checkRecursively(plan);
            return plan;
        }
    }

    /** Visits every field, since children() omits CTEs, subqueries and the plan under EXPLAIN. */
    static void checkRecursively(Object value) {
        if (value instanceof TreeNode) {
            checkParsedNode((TreeNode) value);
        }
        Iterator fields = value instanceof scala.collection.Iterable ? ((scala.collection.Iterable) value).iterator()
            : value instanceof Product ? ((Product) value).productIterator() : null;
        while (fields != null && fields.hasNext()) {
            checkRecursively(fields.next());
        }
    }

    static void checkParsedNode(TreeNode node) {
        String type = node.nodeName();
        checkReadOnly(node);
        checkAllowed(!type.endsWith("WithUnresolvedIdentifier"), "IDENTIFIER() takes only a string literal");
        if (type.matches("Unresolved(Relation|Table|View|TableOrView|TableValuedFunction)")) {
            Seq parts = (Seq) node.productElement(0);
            String name = parts.mkString(".").toLowerCase(Locale.ROOT).replaceFirst("^spark_catalog\\.", "");
            // Spark takes any unknown two-part name for format.path, and Delta a one-part name for an absolute path.
            boolean isAllowed = type.endsWith("Function") ? name.matches(TABLE_FUNCTIONS)
                : parts.length() == 1 ? !name.contains("/") : servedTables.contains(name);
            checkAllowed(isAllowed, parts.mkString(".") + " is not one of them");
        } else if (node instanceof SetCommand && ((SetCommand) node).kv().isDefined()) {
            Tuple2 option = (Tuple2) ((SetCommand) node).kv().get();
            String key = (String) option._1();
            checkAllowed(((Option) option._2()).isEmpty() || key.matches(CLIENT_OPTIONS), key + " cannot be set");
        } else if (node instanceof LogicalPlan && !(node instanceof Command) && node.children().isEmpty()) {
            checkAllowed(type.matches(FILELESS_LEAVES), type + " is not supported");
        }
    }

    static void checkReadOnly(TreeNode node) {
        boolean isWrite = node instanceof Command && !node.nodeName().matches(READ_COMMANDS);
        checkAllowed(!isWrite && !(node instanceof ScriptTransformation), "change tables with `starhouse run`");
    }

    static void checkAllowed(boolean isAllowed, String reason) {
        if (!isAllowed) {
            throw new UnsupportedOperationException("This server only reads the served tables; " + reason + ".");
        }
    }
}
