"""Words that say what a memory is about. No topic word names a condition, a drug, a faith or a place.

English words are listed once: `topics` adds their regular inflections.
"""

ENGLISH = """
    password, passphrase, passcode, passwd, pin, code, key, token, secret, credential, login, logon,
    username, account, access, auth, authentication, authenticator, otp, totp, mfa, 2fa, sso, oauth, jwt,
    api, certificate, cert, keystore, recovery, backup, seed, phrase, security, question, answer,
    combination, encryption, encrypt, decrypt, unlock, lock, sign, signing, reset, rotate, cookie, session,
    bearer, webhook, connection, string, url, endpoint, config, vpn, wifi, wi-fi, wlan, wireless, network,
    router, modem, firewall, proxy, gateway, server, host, cluster, database, db, replica, cache, queue,
    broker, bucket, storage, disk, drive, nas, laptop, computer, desktop, tablet, ipad, iphone, device,
    printer, camera, tv, thermostat, ssh, sftp, ftp, smtp, imap, ldap, dns, sudo, admin, administrator,
    console, dashboard, portal, panel, website, site, app, application, service, system, intranet, registry,
    repository, repo, pipeline, ci, deploy, deployment, build, staging, production, prod, development, dev,
    sandbox, environment, cloud, analytics, monitoring, reporting, billing, bot, integration, vault, wallet,
    archive, spreadsheet, file, folder, aws, azure, gcp, google, gmail, outlook, icloud, microsoft, github,
    gitlab, bitbucket, jenkins, jira, confluence, slack, stripe, paypal, shopify, salesforce, twilio,
    sendgrid, openai, anthropic, docker, kubernetes, terraform, ansible, grafana, kibana, datadog, sentry,
    postgres, postgresql, mysql, mongodb, redis, elasticsearch, wordpress, netflix, spotify, dropbox,
    instagram, facebook, linkedin, discord, crm, erp, door, gate, garage, alarm, keypad, safe, locker,
    lockbox, padlock, entrance, entry, building, office, lab, laboratory, warehouse, shop, store, room,
    cabinet, voicemail, bike, car, vehicle, van, hotel, school, gym, guest, user, customer, client, patient,
    employee, staff, colleague, coworker, manager, contractor, candidate, applicant, hire, intern, tenant,
    landlord, student, teacher, member, resident, owner, neighbour, neighbor, friend, family, mother,
    father, mum, mom, dad, parent, wife, husband, partner, spouse, son, daughter, child, children, kid,
    brother, sister, grandmother, grandfather, kin, guardian, doctor, nurse, driver, team, hr, onboarding,
    vendor, supplier, emergency, contact, phone, telephone, mobile, cell, number, email, e-mail, mail,
    address, home, apartment, live, living, move, reach, call, shipping, delivery, postcode, zip, birth,
    birthday, birthdate, born, dob, age, name, maiden, passport, licence, license, id, identity,
    identification, ssn, social, national, tax, insurance, policy, plate, registration, personal, private,
    confidential, record, form, status, history, background, check, profile, health, medical, diagnosis,
    diagnoses, diagnose, condition, illness, allergy, allergic, medication, medicine, meds, prescription,
    prescribe, dose, dosage, take, taking, treatment, treat, symptom, test, result, blood, appointment,
    clinic, hospital, pharmacy, leave, care, religion, faith, orientation, immigration, legal, court,
    salary, income, earn, wage, compensation, bonus, owe, credit, debit, score, financial, finance, card,
    bank, banking, iban, swift, bic, routing, sort, checking, savings, payment, pay, payroll, payout,
    invoice, wire, transfer, refund, deposit, withdrawal, rent, loan, mortgage, funds, money, budget,
    expense, approval, limit, treasury, export, upload, download, dump, share, sync, data, dataset, list,
    report, document, contract, log, safety, procedure, hazard, lockout, tagout, interlock, valve, pressure,
    boiler, reactor, pump, machine, equipment, maintenance, shutdown, evacuation, chemical, gas, voltage,
    breaker, ventilation, permit, crane, forklift
"""

OTHER_LATIN = """
    contraseña, clave, código, cuenta, usuario, usuaria, acceso, servidor, datos, red, puerta, alarma,
    oficina, correo, teléfono, móvil, número, dirección, domicilio, vive, nacimiento, pasaporte, dni,
    paciente, cliente, empleado, salud, diagnóstico, alergia, medicación, medicamento, tratamiento,
    contacto, emergencia, tarjeta, banco, pago, factura, transferencia, sueldo, salario, seguridad,
    passwort, kennwort, schlüssel, konto, zugang, zugangsdaten, nutzer, nutzerin, benutzer, datenbank,
    netzwerk, tür, tresor, büro, telefon, telefonnummer, handy, handynummer, nummer, adresse, anschrift,
    wohnt, geburtsdatum, geboren, ausweis, reisepass, patientin, kunde, kundin, mitarbeiter, gesundheit,
    allergie, medikament, behandlung, kontakt, notfall, karte, zahlung, rechnung, überweisung, gehalt,
    sicherheit, passe, clé, compte, utilisateur, utilisatrice, accès, serveur, données, réseau, porte,
    alarme, coffre, bureau, courriel, téléphone, portable, numéro, domicile, habite, naissance, passeport,
    patiente, salarié, santé, diagnostic, médicament, traitement, urgence, carte, banque, paiement, facture,
    virement, salaire, sécurité
"""

KOREAN_AND_JAPANESE = """
    비밀번호, 비번, 암호, 토큰, 계정, 로그인, 관리자, 서버, 데이터베이스, 와이파이, 공유기, 현관, 금고,
    사무실, 회사, 사용자, 고객, 환자, 직원, 전화번호, 휴대폰, 연락처, 이메일, 주소, 생년월일, 여권,
    주민등록번호, 번호, 건강, 진단, 알레르기, 복용, 치료, 병원, 카드, 은행, 계좌, 송금, 이체, 결제, 연봉,
    급여, 안전, 비상, 데이터, パスワード, 暗証番号, トークン, アカウント, ログイン, 管理者, サーバー,
    データベース, ルーター, 玄関, 金庫, 事務所, 会社, ユーザー, 顧客, 患者, 社員, 電話番号, 携帯, 連絡先,
    メール, 住所, 自宅, 生年月日, パスポート, マイナンバー, 番号, 健康, 診断, アレルギー, 服用, 治療, 病院,
    カード, 銀行, 口座, 振込, 送金, 支払, 年収, 給与, 安全, 緊急, データ, 本番
"""

# What is usually the private fact itself when it is written with a capital, as a name is.
NEVER_NAMES = """
    january, february, march, april, may, june, july, august, september, october, november, december,
    monday, tuesday, wednesday, thursday, friday, saturday, sunday, islam, down, graves, lyme, hodgkin,
    addison, cushing, asperger, tourette, raynaud, hashimoto, marfan, klinefelter, roma, jehovah
"""

# These may be capitalised where a name could stand, and are never indexed as one. In the form of `Keywords`.
HEALTH = """
    *itis, *rosis, *iosis, *losis, *bosis, *hosis, *idosis, stenosis, *kemia, *nemia, *cemia, *ssemia,
    *aemia, *opathy, *plegia, *plegic, *yalgia, neuralgia, *noma, *phoma, *coma, myeloma, *glioma,
    *blastoma, *lepsy, *phrenia, dystrophy, syndrome, disorder, disease, cancer, tumor, tumour, diabet*,
    asthma*, epilep*, seizure*, hiv, aids, herpes, chlamydia, gonorrh*, syphilis, hpv, std, sti, lupus,
    crohn*, celiac, coeliac, ibs, copd, pcos, hypertension, high blood pressure, heart attack,
    heart failure, heart condition, arrhythmia, fibrillation, stroke, aneurysm, dementia, alzheimer*,
    parkinson*, huntington*, migraine*, apnea, apnoea, *thyroid*, hernia, ulcer*, psoriasis, eczema, gout,
    sickle, palsy, kidney failure, chronic, terminal illness, remission, brca*, long covid, anaphyla*,
    disabilit*, disabled, enfermedad, diabète, krebs, *krebs, *erkrankung, krankheit, maladie, vih, sida,
    depression, depressive, bipolar, schizo*, ptsd, ocd, adhd, autis*, anorexi*, bulimi*, eating disorder,
    anxiety, panic attack*, psychos*, psychotic, psychiatr*, suicid*, self-harm*, overdos*, addict*,
    alcoholi*, rehab, relapse*, sober, sobriety, dyslexi*, mental health, breakdown, therapist, depresión,
    ansiedad, *sucht, *störung, dépression, dépressi*, *opril, *ipril, enalapril, *sartan, *olol, *statin,
    *formin, *azole, *cillin, *mycin, *cycline, *floxacin, *oxetine, *lopram, *traline, *zepam, *zolam,
    *apine, *idone, *dipine, *mab, *tinib, *ovir, *avir, *parin, *xaban, *codone, *morphine, *phine,
    *triptan, *thyroxine, *isone, *olone, *glutide, *gliptin, *profen, *caine, *semide, *thiazide, insulin*,
    warfarin, lithium, methadone, methotrexate, digoxin, fentanyl, heparin, opioid*, adderall, ritalin,
    prozac, zoloft, lexapro, xanax, ozempic, lamotrigine, gabapentin, paracetamol, acetaminophen, aspirin,
    epinephrine, adrenaline, epipen, naloxone, potassium, antidepress*, antipsychotic*, antiretroviral*,
    anticoagula*, chemo*, sedative*, medication*, medicine*, meds, medicament*, medikament*, pregnan*,
    miscarr*, abortion, ivf, infertil*, fertility, embaraz*, aborto, schwanger*, enceinte, fausse couche
"""
PRIVATE_LIFE = """
    gay, lesbian, bisexual, transgender, trans, queer, asexual, closeted, came out, sexual*, affair,
    divorc*, custody, abuse*, abusive, assault*, rape*, stalk*, domestic violence, schwul, scheidung,
    homosex*, convict*, arrest*, felony, misdemeano*, criminal record, prison, jail, parole, probation, dui,
    dwi, charged with, restraining order, undocumented, asylum, refugee, deport*, immigration status, visa,
    overstay*, bankrupt*, debt, debts, owes, credit score, salary, earns, income, compensation, take home,
    takes home, arrears, net worth, evict*, foreclos*, garnish*, welfare, disciplinary, fired, dismissed,
    performance improvement, muslim, jewish, catholic, christian, hindu, sikh, atheist, mormon, converted,
    religio*, voted, votes, union member, ethnic*, antecedentes, deuda*, sueldo, salario, vorbestraft,
    schulden, *gehalt, verdient, insolven*, casier judiciaire, dette*, salaire, condamn*
"""
PRIVATE = f"{HEALTH}, {PRIVATE_LIFE}"
