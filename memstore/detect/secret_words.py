"""The words that introduce a secret, and those that show that what follows is not one."""

from enum import Enum

from memstore.detect.keywords import listed
from memstore.values.normalise import fold


class Cue(Enum):
    """A kind of cue word. The value of one that can find a secret is the name of its detector."""

    PASSWORD = "password"  # followed by anything, even a plain word
    PHRASE = "passphrase"  # followed by several words
    KEY = "secret-key"  # followed by anything but a word or a name
    TOKEN = "token"  # a KEY in one of its senses, so its value must be mixed. Reported as a KEY
    ANY_KEY = "random-key"  # too common a word to trust, except before something random
    LOGIN = "login"  # near something that looks like a password
    CODE = "access-code"  # followed by digits
    ANY_CODE = "any-code"  # a CODE, if a LOCK is near
    LOCK = "lock"
    HARMLESS = "harmless"  # cancels the cue that it ends with


CUES = {
    Cue.PASSWORD: """
        *password, passwords, passwd, pwd, pw, pword, passcode, pass:, pass=, pass is, psk, wifi key,
        wi-fi key, wpa key, wpa2 key, network key, safe word, safeword, code word, codeword, secret word,
        memorable word, security answer, secret answer, maiden name, contraseña, clave del wifi,
        clave de acceso, clave wifi, *passwort, *kennwort, wlan-schlüssel, mot de passe, mdp, 비밀번호,
        비밀 번호, 비번, 암호, 패스워드, パスワード, 合言葉, パスコード, pass code, senha, palavra-passe,
        *wachtwoord, hasło, heslo, lösenord*, adgangskode, passord*, salasana*, jelszó, şifre, şifrem,
        şifresi, parola d'ordine, kata sandi, mật khẩu, пароль, пароля, паролем, пароли, 密码, 密碼, 口令,
        كلمة المرور, كلمة السر, كلمة مرور, كلمة سر, رمز عبور, पासवर्ड, סיסמה, รหัสผ่าน, db pass, smtp pass,
        admin pass, mail pass, storepass, keypass
    """,
    Cue.PHRASE: """
        passphrase, pass phrase, seed phrase, recovery phrase, secret phrase, backup phrase, seed words,
        recovery words, wallet seed, mnemonic phrase, wallet mnemonic, backup words, unseal phrase,
        decryption phrase, signing phrase, frase semilla, frase de recuperación, phrase secrète,
        phrase de passe, phrase de récupération, 복구 문구, 시드 문구, パスフレーズ, シードフレーズ,
        frase secreta, frase de recuperação, сид-фраза, секретная фраза, 助记词
    """,
    Cue.KEY: """
        *apikey, api key, api token, api secret, access token, auth token,
        authentication token, authorization token, refresh token, bearer token, session token, bot token,
        id token, security token, account token, secret token, personal token, oauth token, github token,
        slack token, my token, client secret, app secret, consumer secret, shared secret, signing secret,
        webhook secret, jwt secret, secret key, access key, account key,
        private key, signing key, encryption key, master key, license key, licence key, product key,
        recovery key, shared key, auth key, app key, admin key, service key, deploy key, unseal key,
        subscription key, key base, session cookie, totp seed, 2fa seed, clave api, clave de api,
        token de acceso, token de acesso, chave de api, chave da api, chave api, chiave api, api-schlüssel,
        zugriffstoken, clé api, clé d'api, jeton d'accès, api-ключ, api ключ, ключ api, токен доступа,
        ключ доступа, секретный ключ, api 키, api키, 인증키, 비밀키, 액세스 키, 액세스 토큰, apiキー, 秘密鍵,
        アクセスキー, アクセストークン, 密钥, 秘钥, 密鑰, 访问令牌, مفتاح api, رمز الوصول, एपीआई कुंजी, api कुंजी
    """,
    Cue.TOKEN: """
        token, secret, pat, clave, secreto, segredo, *schlüssel, clé, jeton, токен, секрет, 토큰, 시크릿,
        トークン, シークレット, 令牌, टोकन
    """,
    Cue.ANY_KEY: "key, auth, chave, chiave, ключ, 키, キー",
    Cue.LOGIN: """
        login, logins, logon, log in, logs in, log into, logs into, logged in, sign in, signs in, sign into,
        credential, credentials, creds, wifi, wi-fi, wlan, unlock*, authenticat*, decrypt*, encrypted,
        opens with, protected with, ssh, sudo, basic auth, credenciales, inicia sesión, zugangsdaten, anmeld*,
        identifiants, 로그인, 계정, 와이파이, ログイン, 認証情報
    """,
    Cue.CODE: """
        pin, pins, pin code, pincode, pin number, puk, otp, access code, entry code, security code,
        unlock code, recovery code, recovery codes, backup code, backup codes, verification code,
        one-time code, 2fa code, mfa code, master code, override code, disarm code, duress code, keypad,
        keycode, lockbox, key safe, padlock, geheimzahl, türcode, zugangscode, alarmcode, zahlencode,
        tresorcode, wiederherstellungscode, digicode, code d'accès, code secret, code confidentiel,
        código de acceso, código de seguridad, 인증번호, 핀번호, 도어락, 복구 코드, 暗証番号, 認証コード,
        解除コード, 解錠, código de acesso, codice di accesso, toegangscode, пин, пин-код, код доступа,
        验证码, 门禁码, الرقم السري, الرمز السري, पिन नंबर
    """,
    Cue.ANY_CODE: """
        code, codes, combination, combo, código, combinación, *kombination, combinaison, 코드, 번호, コード,
        番号, codice, код, opens with, open with, unlocks with, unlocked with, disarms with, disarmed with,
        locked with, abre con, öffnet mit, s'ouvre avec
    """,
    Cue.LOCK: """
        door*, gate, alarm, safe, lock, locks, locker, garage, entrance, entry, vault, building, cabinet,
        shed, voicemail, unlock*, disarm*, intercom, puerta, portal, alarma, caja fuerte, candado, *tür,
        tresor*, *schloss, alarmanlage, porte, portail, alarme, coffre*, cadenas, immeuble, 현관, 금고,
        출입, 자물쇠, 玄関, 金庫, ドア, オートロック, 鍵, portão, cofre, alarme, домофон*, двер*, сейф*
    """,
    Cue.HARMLESS: """
        public key, publishable key, cache key, primary key, foreign key, sort key, partition key,
        idempotency key, object key, s3 key, project key, issue key, host key, row key, page token,
        next token, continuation token, design token, error code, status code, exit code, zip code,
        postal code, post code, area code, promo code, discount code, coupon code, dress code, source code,
        country code, fault code, colour code, color code, product code, building code, fire code, gpio pin,
        código postal, $pwd, forgot password, existing secret, pull secret, pagination token, sync token,
        unexpected token, eos token, bos token, pad token, cancellation token, sha pin, version pin
    """,
}

LINKS = fold(
    r"(?:(?:is|was|has been|got) (?:now |still )?)?(?:set|changed|reset|updated|rotated) to|is|was|are|to"
    r"|as|remains|reads|becomes|will be|should be|es|era|sera|ist|war|lautet|heißt|auf|est|c'est|etait"
    r"|adalah|это|теперь|هي|هو"
)
# Words that may as well go on with the sentence, so that no plain word counts after them. `é` folds to `e`.
WEAK_LINKS = fold("of|being|e|a|para|ar|er|la|to jest|на")
QUALIFIERS = fold(
    "for|of|to|on|at|in|del?|du|des|der|fur|vom|zum|zur|pour|para|i|we|she|he|they|d[oai]|della|van|voor"
    "|от|для|к"
)
FILLERS = "now|still|just|currently|always|simply|actually|literally|ahora|jetzt|nun|maintenant|desormais"
UNITS = (
    "char|digits?|letters?|words?|bits?|bytes?|tokens?|times|attempts?|tries|iterations?|rounds?|users?"
    "|days?|hours?"
    "|minutes?|seconds?|ms|characters?|months?|years?|euros?|dollars?|usd|eur|people|자|일|년|원|文字|桁"
    "|日|年|円"
)

FUNCTION_WORDS = frozenset(
    listed(
        """
            a, an, the, and, or, but, so, if, as, of, in, on, at, to, for, from, with, without, by, via,
            per, until, unless, since, because, when, while, which, that, this, these, those, what, where,
            who, how, is, are, was, be, been, being, it, its, it's, i, you, we, he, she, they, my, your,
            our, his, her, their, not, no, never, too, very, only, also, all, both, each, every, any, some,
            one, now, then, than, there, here, up, out, off, over, under, behind, inside, way, several,
            many, few, two, three, four, twelve, about, after, before, again, btw, please, do, don't, can,
            must, should, will, has, have, el, la, los, las, un, una, y, en, de, del, para, por, con, muy,
            que, der, die, das, ein, eine, und, im, am, zu, fur, mit, nicht, sehr, auf, le, les, une, et,
            dans, sur, pour, avec, trop, tres, pas, du, des
        """
    )
)
# What is said about a password, where its value could stand. Regular participles are known by their endings.
PREDICATES = frozenset(
    listed(
        """
            weak, strong, long, short, wrong, right, incorrect, invalid, valid, empty, blank, secure,
            insecure, safe, unsafe, private, public, secret, confidential, mandatory, necessary, important,
            unique, random, complex, simple, easy, hard, difficult, good, bad, fine, okay, old, new, same,
            different, similar, identical, temporary, due, stale, current, default, present, absent, gone,
            lost, kept, sent, set, reset, held, known, unknown, written, given, shown, hidden, taken,
            chosen, stolen, forgotten, broken, read, built, left, made, found, meant, put, case,
            case-sensitive, plain, plaintext, minimum, maximum, min, max, least, longer, shorter, stronger,
            weaker, better, worse, enough, always, often, sometimes, rather, quite, pretty, much, more,
            less, most, something, somewhere, nothing, whatever, anything, elsewhere, already, almost, just,
            still, part, like, use, ask, see, check, get, make, keep, store, hash, avoid, prevent, protect,
            ensure, access, log, login, sign, open, unlock, connect, enter, change, rotate, verify,
            validate, require, enforce, reject, allow, implement, add, remove, contact, call, anyone,
            someone, everyone, others, users, people, them, him, disk, logs, git, source, code, bitwarden,
            lastpass, keepass, dashlane, keychain, bcrypt, scrypt, argon, numeric, alphanumeric, ready,
            essential, critical, personal, obligatoria, segura, incorrecta, debil, corta, larga, falsch,
            sicher, schwach, kurz, lang, abgelaufen, erforderlich, geheim, obligatoire, faible, requis,
            expire, stocke, oublie, court
        """
    )
)
