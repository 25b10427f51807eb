import{$t as e,Dt as b,Et as f,F as C,In as i,Tt as a,Wt as o,_r as s,at as c,bt as l,ct as u,d,g,h,mt as m,n,p,pr as _,x,xt as y}from"./index-CNoQWfES.js";import{t}from"./Bench-cv70O1wZ.js";import{t as v}from"./source-IA04UWpR.js";import{n as S,r,t as w}from"./usePreview-BrfuFUPm.js";import{t as T}from"./values-DOVAc4kZ.js";import{t as E}from"./Review-Bu8FxYHM.js";import{t as D}from"./SaveBar-DBpaGiPH.js";var O=s(_(),1),k=i(),A=`apiVersion: slipway.dev/v1
kind: Catalog
metadata:
  name: machines
spec:
  title: Machines
  use: exclusive
  fields:
    - key: ip
      type: string
      title: Address
      span: 2
      format: ipv4
      unique: true
`;function j(){let{name:e}=b({from:`/edit/catalog`}),[f,i]=[u(`catalog`,e,A),C(`publish`)];return k.jsx(p,{title:e?`Fields of ${e}`:`New catalog`,under:e?k.jsx(a,{to:`/catalogs/$name`,params:{name:e},children:e}):k.jsx(a,{to:`/catalogs`,children:`Catalogs`}),children:i?k.jsx(g,{query:f,children:b=>k.jsx(M,{stored:e,initial:b},e)}):k.jsx(h,{children:`Writing a catalog takes the role author.`})})}function M({stored:b,initial:C}){let i=n(`catalog ${b??``}`),a=i.value??C,[s,u]=O.useState({}),[h,p]=O.useState(),[_,A]=[c().data,f()],j=S({text:a,values:T(s)},async({text:e,values:b},f)=>y(m.POST(`/v1/previews/record`,{signal:f,body:{draft:await l(e),record:{name:``,values:b}}}))),M=new v(a).textAt([`metadata`,`name`]),N=M!==b&&_?.some(({metadata:e})=>e.name===M);return k.jsxs(k.Fragment,{children:[N&&k.jsxs(x,{tone:`warn`,children:[`There is a catalog `,M,` already. Give this one another name.`]}),k.jsxs(`div`,{className:`split`,children:[k.jsx(t,{text:a,onChange:i.set,schema:`fields`,heads:[{label:`Name`,path:[`metadata`,`name`],span:1,fixed:!!b},{label:`Title`,path:[`spec`,`title`],span:2},{label:`Use`,path:[`spec`,`use`],span:1,choices:[`exclusive`,`shared`],fixed:!!b}],preview:j.data}),k.jsx(d,{title:`Preview of the record form`,children:k.jsx(g,{query:j,children:b=>b.entries?.length?k.jsx(r,{entries:b.entries,values:s,errors:w(b),onChange:({key:e},b)=>u({...s,[e]:b})}):k.jsx(e,{c:`dimmed`,children:`There are no fields to show.`})})})]}),k.jsx(D,{draft:i,children:k.jsx(o,{variant:`filled`,disabled:N,onClick:()=>void l(a).then(p),children:`Review the plan`})}),h&&k.jsx(E,{title:`Save ${M}`,verb:`Save`,change:{files:[h]},onClose:()=>p(void 0),onStarted:i.discard,onReleased:()=>void A({to:`/catalogs/$name`,params:{name:M}})})]})}export{j as CatalogEditor};