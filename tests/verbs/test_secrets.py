"""What counts as a secret. Every one here is made up, and stands between « and »."""

import re

import pytest

from sessiondoctor._verbs.export.secrets import tables
from sessiondoctor._verbs.export.secrets.finding import KnownTexts, secrets_in, user_names_in
from sessiondoctor._verbs.export.secrets.origins import Origin, origin_of_call

RANDOM, HEX = "q7Xv2LmP9aTz4Rk8Wn3Bc6Ye", "3f9a07c1" * 4
PEM = "MIIEvQIBADANBgkqhkiG9w0BAQEFAASC\nBKcwggSjAgEAAoIBAQC7VJTUt9Us8cKj"
# A line without « and » must come out unchanged. {R} is a random word, {H} a number in hex, and ¶ a line break.
EXAMPLES = {
    Origin.UNKNOWN: r"""
        用这个«sk-{H}»试试
        id «AKIAQ7Q7Q7Q7Q7Q7Q7Q7» and «ghp_{R}{R}» and «acme_live_{R}»
        «eyJhbGciOiJIUzI1NiJ9.eyJzdWIiOiIxMjM0In0.c2lnbmVk»
        -----BEGIN RSA PRIVATE KEY-----¶«{PEM}»¶-----END RSA PRIVATE KEY-----
        -----BEGIN OPENSSH PRIVATE KEY-----¶«{PEM}»
        bob:$2b$«12${R}{R}»
        https://api.example.test/bot7123456789:AA«{R}abcdefghi»/getMe
        postgres://admin:«p@ss!w0rd»@db.example.test/shop
        https://«{H}»@errors.example.test/7
        shop:«walrus»@tcp(db:3306)/shop
        https://chat.example.test/api/webhooks/1234/«{R}»
        https://example.test/back?code=«{R}»&state=ok
        https://example.test/?access_token=«a1b2c3d4e5f6»&page=2&sig=«{R}»
        db.example.test:5432:*:analyst:«walrus»
        sqlplus scott/«tiger»@orcl
        Host=db;Username=me;Password=«walrus»;Pooling=true
        psql "host=db password=«walrus» dbname=shop"
        curl -H 'Authorization: Basic «Ym9iOnB3»' -u bob:«walrus»
        sent Bearer «{R}»
        Cookie: theme=dark; sid=«s%3A81hd72»; Path=/something
        mysql -uroot -p«walrus» shop && docker login -u me -p «otter» && sqlcmd -U sa -P '«blue otter»'
        redis-cli -a «walrus» ping; ldapsearch -w «otter»; sshpass -p «seal» ssh db; gh secret set A --body «whale»
        openssl enc -k «walrus» -passin pass:«otter»
        pg_dump --password «swordfish» --token=«{R}»
        echo '«walrus»' | sudo -S true
        htpasswd -b users bob «walrus»; net user bob «otter»; mc alias set a http://b admin «seal1»
        ConvertTo-SecureString "«walrus»" -AsPlainText
        127.0.0.1:6379> AUTH «walrus»
        ALTER USER a IDENTIFIED BY '«walrus»'; CREATE ROLE b WITH LOGIN PASSWORD '«otter»';
        INSERT INTO users (name, password, age) VALUES ('a, b', '«walrus»', 3),¶ ('c', '«otter»', 4);
        | user | password |¶|---|---|¶| bob | «walrus» |¶| eve | «otter» |
        name,api_key¶bob,«{R}»
        DB_PASSWORD=«hunter»¶PORT=80
        ENV DB_PASSWORD «walrus»
        WEATHER=«{R}»
        url: ${DB_PASSWORD:-«walrus»}
        password: «tr0ub4dor»
        password: |¶  «walrus»
        - name: DB_PASSWORD¶  value: «walrus»
        {"client_secret": "«Zx81-qqPo9aa»", "body": "{\"password\":\"«walrus»\"}"}
        AWS_SECRET_ACCESS_KEY = «wJalrXUtnFEMI/K7MDENG/bPxRfiCY1»
        <password>«walrus»</password><add key="ApiKey" value="«{H}»"/><string name="maps_key">«{R}»</string>
        <key>Password</key>¶<string>«walrus»</string>
        variable "db_password" {¶  default = "«walrus»"
        machine example.test login bob password «walrus»
        Then the password is «walrus».
        A temporary password is generated for root@localhost: «a7>Kq(k2mZ»
        Your new token for the shop is ready:¶«{R}»
        Use the following password to go on:¶¶«{H}»
        enable secret 5 «walrus»¶rocommunity «n3twork» 10.0.0.0/8
        key: 5d1c07ae-4e5f-4a6b-8c7d-9e0f1a2b3c4d
        İ use admin / «Summer24!», or 账号 zhang/«Winter25»
        Log in as qa@example.test / «Summer24!» now
        数据库的密码改成«walrus»，令牌 «{R}»
        commit 9fceb02d0ae598e95dc970b74767f19372d61af8, sha256:{H}{H}
        Fixed the token refresh in commit {H}
        session-5d1c07ae-4e5f-4a6b-8c7d-9e0f1a2b3c4d and sk-learn-compatible-estimators
        max_tokens: 25600000, token = next(tokens), password = request.form.password
        def login(password: str): API_KEY=${API_KEY}; sort_key='created_at'; cache_key = "{H}"
        https://example.test:8080/a@b and 12 passed, the password is unknown
        The password is stored as a hash. Pass the --password option.
        "password": "Password", "hint.password": "请输入密码", api_key = "OPENAI_API_KEY"
        DB_PASSWORD=${DB_PASSWORD:?must be set}¶API_KEY=your-key-here¶TOKEN=sk-xxxxxxxxxxxxxxxxxxxx
        PASSWORD=[masked-1] and postgres://me:[masked-2]@db
        PASSWORD_FILE=/run/secrets/db¶PASSWORD_MIN_LENGTH=12¶PWD=/srv/shop¶GIT_COMMIT={H}
        input("Password: ") + "text", token = "identifier", nextPageToken = "{R}"
        --- PASS: TestRotate (0.03s)¶PASS src/a1.test.js¶密码使用 bcrypt 加密
        mkdir -p build && docker run -p8080:80 -u 1000:1000 shop
        SHOP=walrus¶{R}
        Each call has a fresh shell; pass `workdir` to it. Its ${size}-token context is full.
        typeof apiKey !== "string" && jar(cookies, cookiejar=cookiejar)
        ./.env:3:SHOP=«walrus»¶./notes.txt:1:SHOP=otter
        .env¶Line 3: SHOP=«walrus»¶¶notes.txt¶Line 1: SHOP=otter
    """,
    Origin.SOURCE_CODE: r"""
        define('DB_PASSWORD', '«walrus»'); os.getenv("API_TOKEN", "«{R}»"); source.setPassword("«otter»")
        const secret = process.env.JWT_SECRET || '«dev-secret»'; char pass[] = "«walrus»"; pwd := "«otter»"
        #define WIFI_PSK "«walrus»"
        get(url, auth=("me", "«walrus»")); smtp.login(user, "«otter»"); getConnection(url(), "me", "«seal»")
        client = pro_api("«{H}»"); aesKey = Utf8.parse('«{R}»')
        password: walrus¶DB_PASSWORD=other¶connect(host=host, password=word)¶fields = ["password", "email"]
    """,
    Origin.SETTINGS: r"""
        jwt:¶  secret: «development»¶  password: «blue otter nine» # old¶  secretName: tls-2024
        requirepass «walrus»¶# password rules apply¶PasswordAuthentication no
    """,
    Origin.CREDENTIALS: r"""
        SHOP=«walrus»¶export ODD="«two words»"¶3: MAPS=«{H}»
        data:¶  tls.thing: «d2FscnVz»¶kind: Secret¶uid: {H}
        «walrus»
        .example.test TRUE / visitor «{R}»
        PORT=8080¶DEBUG=true¶DB_USER=shop¶HOME=/root¶SITE=https://example.test¶STAGE=production¶EMPTY=¶<content>
    """,
    Origin.PROMPT: r"""
        the password is «walrus» so log in
        I rotated the key, here is the new one: «{H}» thanks
        试试 «{R}» 行不行，解压密码«20240817»
        Look at commit {H}, and at the request id {R}. The password is wrong so far.
    """,
}
CASES = [(origin, line.strip()) for origin, lines in EXAMPLES.items() for line in lines.strip().splitlines()]


def filled(line):
    return line.replace("{R}", RANDOM).replace("{H}", HEX).replace("{PEM}", PEM).replace("¶", "\n")


@pytest.mark.parametrize(("origin", "line"), CASES, ids=[line[:50] for _, line in CASES])
def test_what_counts_as_a_secret(origin, line):
    text = re.sub("[«»]", "", filled(line))
    found = {text[start:end] for start, end, _ in secrets_in(text, origin)}
    assert found == set(re.findall("«(.*?)»", filled(line), re.DOTALL))


@pytest.mark.parametrize("pattern", [*tables.PLACES, *tables.SEPARATORS], ids=lambda each: str(each)[:60])
def test_each_line_of_the_tables_has_an_example(pattern):
    if isinstance(pattern, tables.Place):
        pattern = f"(?i:{'|'.join(map(re.escape, pattern.starts.split('|')))}){pattern.rest}"
    else:
        pattern = pattern.pattern
    assert any(re.search(pattern, re.sub("[«»]", "", filled(line))) for _, line in CASES if "«" in line)


CALLS = {
    Origin.CREDENTIALS: [
        *({"file_path": path} for path in ("a/.env.local", "~/.netrc", "C:\\me\\.aws\\credentials", "/run/secrets/db")),
        *(
            {"command": words}
            for words in ("env | sort", "cd a && cat .env", "sudo grep A /srv/prod.env", "printenv A")
        ),
        *({"command": words} for words in ("kubectl -n a get secret b -o yaml", "gh auth token", "echo $API_KEY")),
        {"pattern": "A", "include": ".env*"},
    ],
    Origin.SETTINGS: [{"file_path": ".env.example"}, {"command": "cat compose.yaml"}],
    Origin.SOURCE_CODE: [{"file_path": "secrets.py"}],
    Origin.UNKNOWN: [{"command": words} for words in ("ls .env", "env A=1 make", "grep token a.txt", "python -m venv")],
}


@pytest.mark.parametrize(("origin", "arguments"), [(origin, each) for origin in CALLS for each in CALLS[origin]])
def test_where_a_text_came_from(origin, arguments):
    assert origin_of_call(arguments) is origin


def test_a_users_name_is_found_in_a_path_but_not_in_a_route():
    text = (
        r'/home/alice/a C:\Users\bob /mnt/c/Users/eve file:///Users/kim GET /home/page app.get("/Users/me") @/a/home/b'
    )
    assert [text[start:end] for start, end in user_names_in(text)] == ["alice", "bob", "eve", "kim"]


def test_known_texts_are_found_longest_first():
    found = KnownTexts(["ab", "abcdefgh", "abcdefghij", "a.c"]).places_in("abcdefghi abc a.c abcdefghij")
    assert [text for _, _, text in found] == ["abcdefgh", "ab", "a.c", "abcdefghij"]
